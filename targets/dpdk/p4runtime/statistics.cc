#include "statistics.h"

#include <google/protobuf/struct.pb.h>

namespace p4vs {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

Value &Field(Struct *object, const std::string &name) {
    return (*object->mutable_fields())[name];
}

void SetNumbers(Struct *object, std::initializer_list<std::pair<const char *, u64>> numbers) {
    for (const auto &[name, number] : numbers)
        Field(object, name).set_number_value(static_cast<double>(number));
}

void DescribePort(port *port, Struct *object) {
    port_status status = port_describe(port);
    u64 mac = 0;
    for (u8 byte : status.mac)
        mac = mac << 8 | byte;
    Field(object, "link_up").set_bool_value(status.link_up);
    SetNumbers(object, {{"number", port->number},
                        {"label", port->label},
                        {"mac", mac},
                        {"rx_packets", P4_PEEK(port->received.packets)},
                        {"rx_bytes", P4_PEEK(port->received.bytes)},
                        {"rx_dropped", status.device_rx_dropped},
                        {"rx_errors", P4_PEEK(port->rx_errors)},
                        {"tx_packets", P4_PEEK(port->sent.packets)},
                        {"tx_bytes", P4_PEEK(port->sent.bytes)},
                        {"tx_dropped", P4_PEEK(port->tx_dropped)}});
}

} // namespace

Reply ReadStatistics(const rt::ExternEntry &filter, u64 unsent_packet_ins) {
    if (filter.extern_type_id() && filter.extern_type_id() != kStatisticsExternType)
        throw Error{Code::INVALID_ARGUMENT, "the extern types are 0x81, the runtime's statistics, and 0x82, a library"};
    Struct all;
    auto *port_list = Field(&all, "ports").mutable_list_value();
    for (unsigned i = 0; i < port_count; i++)
        DescribePort(ports[i], port_list->add_values()->mutable_struct_value());

    Struct *drops = Field(&all, "drops").mutable_struct_value();
    SetNumbers(drops, {{"controller_not_reading", unsent_packet_ins}});
    for (unsigned reason = 0; reason < DROP_REASON_COUNT; reason++)
        SetNumbers(drops, {{drop_names[reason], P4_PEEK(drop_counts[reason])}});

    Struct *tables = Field(&all, "tables").mutable_struct_value();
    for (unsigned i = 0; i < p4_compiled.table_count; i++) {
        const p4_table &table = p4_tables[i];
        SetNumbers(Field(tables, table.info->name).mutable_struct_value(),
                   {{"entries", table.count},
                    {"masks", table.order->count},
                    {"probes", P4_PEEK(table.probes)},
                    {"hint_hits", table.memo ? P4_PEEK(table.memo->hits) : 0}});
    }
    return ReplyWith(std::vector<Struct>{all}, [](const Struct &content, const AddEntity &add) {
        rt::ExternEntry *entry = add()->mutable_extern_entry();
        entry->set_extern_type_id(kStatisticsExternType);
        entry->mutable_entry()->PackFrom(content);
    });
}

} // namespace p4vs
