// Every entity of one copy of the program, as P4Runtime writes and reads them. The caller holds the device's lock.
#pragma once

#include "arrays.h"
#include "replication.h"
#include "table_entries.h"

namespace p4vs {

class State {
  public:
    // Packets see the state only if these are p4_compiled and p4_tables.
    State(const info::P4Info &p4info, const p4_program &program, p4_table *tables);

    void Apply(const rt::Update &update);
    Reply Look(const rt::Entity &entity) const;
    void Reset();
    void CollectIdle(rt::IdleTimeoutNotification *notification) {
        tables_.CollectIdle(notification);
    }

  private:
    const Schema schema_;
    TableEntries tables_{schema_};
    Arrays arrays_{schema_};
    Replication replication_;
};

} // namespace p4vs
