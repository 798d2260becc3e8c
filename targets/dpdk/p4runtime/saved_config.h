// The state of a config between VERIFY_AND_SAVE and COMMIT. Clients write and read it, and no packet sees it.
#pragma once

#include "state.h"

#include <array>
#include <deque>
#include <memory>

namespace p4vs {

class SavedConfig {
  public:
    explicit SavedConfig(const info::P4Info &p4info);

    void Apply(const rt::Update &update);
    Reply Look(const rt::Entity &entity) const {
        return state_.Look(entity);
    }
    // Repeats the updates that succeeded since the last Reset().
    void Replay(State *live) const;
    void Reset();

  private:
    // The compiled program with tables and cells of its own.
    struct Storage {
        Storage();

        std::vector<p4_table> tables;
        std::vector<p4_counter_info> counters;
        std::vector<p4_register_info> registers;
        std::vector<p4_meter_info> meters;
        std::deque<std::vector<p4_meter *>> meter_cells;
        std::deque<std::vector<p4_counter>> counter_cells;
        std::deque<std::array<p4_counter *, 2>> counter_lists;               // as if for one core
        std::vector<std::unique_ptr<void, void (*)(void *)>> register_cells; // from calloc(), which touches no page
        p4_program program = p4_compiled;
    };

    Storage storage_;
    State state_;
    std::deque<std::string> updates_; // serialized, which takes a tenth of the memory
    size_t update_bytes_ = 0;
};

} // namespace p4vs
