#include "statistics.h"

#include "books.h"
#include "process_status.h"

#include <algorithm>
#include <google/protobuf/struct.pb.h>

namespace p4vs {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

u64 drops_set_aside[P4_PORT_LIMIT][DROP_CODES];

Value &Field(Struct *object, const std::string &name) {
    return (*object->mutable_fields())[name];
}

void SetNumbers(Struct *object, std::initializer_list<std::pair<const char *, u64>> numbers) {
    for (const auto &[name, number] : numbers)
        Field(object, name).set_number_value(static_cast<double>(number));
}

// A string of protobuf's must be UTF-8, which one that was cut short may not be.
std::string AsAscii(std::string text) {
    std::replace_if(
        text.begin(), text.end(), [](unsigned char each) { return each > 127; }, '?');
    return text;
}

void DescribePort(port *port, Struct *object) {
    port_status status = port_describe(port);
    struct port_counts counts = port_counts(port);
    u64 mac = 0;
    for (u8 byte : status.mac)
        mac = mac << 8 | byte;
    Field(object, "link_up").set_bool_value(status.link_up);
    Field(object, "device").set_string_value(port->name);
    if (*status.fault)
        Field(object, "fault").set_string_value(AsAscii(status.fault));
    SetNumbers(object, {{"number", port->number},
                        {"mtu", status.mtu},
                        {"ifindex", status.ifindex},
                        {"label", port->label},
                        {"mac", mac},
                        {"rx_packets", counts.received.packets},
                        {"rx_bytes", counts.received.bytes},
                        {"rx_dropped", status.device_rx_dropped},
                        {"rx_errors", counts.rx_errors},
                        {"tx_packets", counts.sent.packets},
                        {"tx_bytes", counts.sent.bytes},
                        {"tx_dropped", counts.tx_dropped}});
}

void DescribeDrops(Struct *all) {
    u64 totals[DROP_CODES] = {}, of_removed[DROP_CODES] = {};
    Struct *by_port = Field(all, "drops_by_port").mutable_struct_value();
    for (unsigned port = 0; port < P4_PORT_LIMIT; port++) {
        for (unsigned reason = 0; reason < DROP_CODES; reason++) {
            of_removed[reason] += drops_set_aside[port][reason];
            u64 own = drops_total(port, reason) - drops_set_aside[port][reason];
            if (u64 count = own + (port == P4_DROP_PORT ? of_removed[reason] : 0)) {
                totals[reason] += count;
                SetNumbers(Field(by_port, std::to_string(port)).mutable_struct_value(),
                           {{DropName(reason).c_str(), count}});
            }
        }
    }
    for (unsigned reason = 0; reason < DROP_PROGRAM; reason++)
        SetNumbers(Field(all, "drops").mutable_struct_value(), {{drop_names[reason], totals[reason]}});
}

} // namespace

void SetDropsAside(u16 port) {
    for (unsigned reason = 0; reason < DROP_CODES; reason++)
        drops_set_aside[port][reason] = drops_total(port, reason);
}

Reply ReadStatistics(const rt::ExternEntry &filter) {
    if (filter.extern_type_id() && filter.extern_type_id() != kStatisticsExternType)
        throw Error{Code::INVALID_ARGUMENT, "the extern types are 0x81, the runtime's statistics, and 0x82, a library"};
    Struct all;
    auto *port_list = Field(&all, "ports").mutable_list_value();
    for (unsigned i = 0; i < port_count; i++)
        DescribePort(ports[i], port_list->add_values()->mutable_struct_value());
    DescribePort(&removed_ports, Field(&all, "removed_ports").mutable_struct_value());

    DescribeProcess(Field(&all, "process").mutable_struct_value());
    DescribeCores(Field(&all, "cores").mutable_list_value());
    DescribeDrops(&all);
    struct books books = books_total();
    SetNumbers(Field(&all, "books").mutable_struct_value(),
               {{"segments", books.segments},
                {"pieces", books.pieces},
                {"dequeued", books.dequeued},
                {"copies", books.copies},
                {"remade", books.remade},
                // A fragment's drop may be counted a moment before its absorption is.
                {"absorbed", std::max<i64>(books.absorbed, 0)},
                {"held", books.held + books.backlog},
                {"released", books.released},
                {"to_controllers", controller_traffic.packet_ins},
                {"from_controllers", controller_traffic.packet_outs},
                {"to_earlier_controllers", controller_traffic.earlier_packet_ins},
                {"from_earlier_controllers", controller_traffic.earlier_packet_outs}});

    Struct *tables = Field(&all, "tables").mutable_struct_value();
    for (unsigned i = 0; i < p4_compiled.table_count; i++) {
        const p4_table &table = p4_tables[i];
        SetNumbers(Field(tables, table.info->name).mutable_struct_value(),
                   {{"entries", table.count},
                    {"masks", p4_table_mask_count(&table)},
                    {"probes", p4_table_work(&table).probes},
                    {"hint_hits", p4_table_work(&table).memo_hits}});
    }
    return ReplyWith(std::vector<Struct>{all}, [](const Struct &content, const AddEntity &add) {
        rt::ExternEntry *entry = add()->mutable_extern_entry();
        entry->set_extern_type_id(kStatisticsExternType);
        entry->mutable_entry()->PackFrom(content);
    });
}

} // namespace p4vs
