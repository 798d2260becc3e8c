"""Where a server departs from the specification: the section, what it does, and the tests that must fail there.

A name with no [case] stands for every case. bmv2 is version 1.15.5.
"""

import pytest

# For what the specification leaves to each server.
ours_only = pytest.mark.parametrize("target", ["dpdk"], indirect=True)

_BAD_UPDATE = "bad_update_gets_its_code_and_changes_nothing"
_FORBIDDEN = "forbidden_update_changes_nothing"

_BMV2 = {
    "5.3: it promotes the highest id that is left": [
        "backup_is_not_promoted_until_it_claims_the_highest_id",
        "primary_can_step_down",
    ],
    "5.3: backups do not hear of the primary's new id": ["primary_can_raise_its_id"],
    "5.3: it aborts when a client changes to an id in use": ["id_in_use_ends_the_stream"],
    "5.3: it ignores roles": [
        "each_role_has_its_own_primary",
        "stream_keeps_its_device_and_role[role]",
        "unknown_role_config_ends_the_stream",
    ],
    "5.3: it takes any device id": ["unknown_device_ends_the_stream"],
    "8.3: it takes an empty string for zero": [
        "value_that_does_not_fit_is_refused[empty key]",
        "value_that_does_not_fit_is_refused[empty parameter]",
    ],
    "9.1: it ignores is_const": [
        f"{_BAD_UPDATE}[is_const]",
        f"{_BAD_UPDATE}[delete with is_const]",
        "what_cannot_be_modified_reads_as_const",
    ],
    "9.1: a full or keyless table is UNKNOWN": [
        "full_table_is_exhausted_until_an_entry_goes",
        f"{_BAD_UPDATE}[keyless table]",
    ],
    "9.1.2: it takes one parameter twice in place of another": [f"{_BAD_UPDATE}[parameter twice]"],
    "9.1.2: a MODIFY needs an action": ["modify_without_an_action_keeps_it"],
    "9.1.3: a default entry's direct counter cannot be read": ["default_entry_has_a_direct_counter"],
    "9.1.4: a write to a constant table is UNKNOWN or NOT_FOUND": [
        *(f"{_FORBIDDEN}[{kind} a constant]" for kind in ("insert", "modify", "delete")),
        "counter_of_a_constant_entry_can_be_modified",
    ],
    "9.1.6: it filters only by table and key": [
        f"filter[{field}]" for field in ("priority", "action", "metadata", "controller_metadata")
    ],
    "9.1.8: a default entry takes an idle timeout": [f"{_FORBIDDEN}[idle timeout]"],
    "9.1.8: time_since_last_hit is wrong": ["hit_resets_the_time_since_the_last_hit"],
    "9.3: it takes a DELETE of a counter": ["of_a_counter[delete]", "direct_counter_can_only_be_modified"],
    "9.3: a write with no data clears the counter": [
        "counter_write_with_no_data_changes_nothing",
        "direct_counter_write_with_no_data_changes_nothing",
    ],
    "9.3.1: an absent entry is INVALID_ARGUMENT": ["direct_counter_of_an_absent_entry_is_not_found"],
    "9.3.2: it cannot write every cell at once": ["counter_with_no_index_is_every_cell"],
    "9.3.2: an index past the end is UNKNOWN": ["of_a_counter[past the end]", "of_a_counter[past 32 bits]"],
    "9.5.1: it forgets a group's metadata": ["group_reads_back_as_written[metadata]"],
    "9.5.1: it takes an instance over 16 bits": ["bad_group_gets_its_code_and_changes_nothing[instance too large]"],
    "9.7: registers are UNIMPLEMENTED": [
        "of_a_register",
        "register_is_shared_with_the_data_plane",
        "register_with_no_index_is_every_cell",
        "register_takes_only_data_of_its_type",
        "saved_config_has_its_own_groups_and_registers",
    ],
    "12: an empty entity is UNKNOWN": [f"{_BAD_UPDATE}[empty entity]"],
    "12: an unknown device or role is PERMISSION_DENIED": ["device_and_role_are_checked_before_the_election_id"],
    "13: an unknown device is FAILED_PRECONDITION": ["unknown_device_is_not_found"],
    "13.2: a wildcard of a kind that it lacks fails": ["whole_state_can_be_read_with_one_wildcard_of_each_kind"],
    "13.3: a read has no status for each request": ["batch_answers_its_good_requests_and_reports_on_each"],
    "14: a group's replicas outlive the config": ["verify_and_commit_clears_replicas"],
    "14: RECONCILE_AND_COMMIT, or saving twice, is UNKNOWN": [
        "reconcile_keeps_the_entries",
        "saving_again_starts_afresh",
    ],
    "14: COMMIT with nothing saved is UNKNOWN": ["commit_needs_a_saved_config"],
    "14: it does not check whether a config is given": ["commit_takes_no_config", "other_actions_need_a_config"],
    "15: an unknown device is FAILED_PRECONDITION": ["config_of_an_unknown_device_is_not_found"],
    "16.1: it sends a packet whose metadata is left out, repeated or empty": [
        f"packet_with_bad_metadata_is_dropped[{case}]" for case in ("left out", "twice", "empty")
    ],
    "16.2.1: no election id counts as 0": ["any_number_of_clients_may_have_no_id", "no_id_is_below_zero"],
    "16.4: a notification lacks the entry's metadata": ["notification_has_the_metadata"],
    "16.4: a notification's timestamp counts from boot": ["timestamp_counts_from_the_epoch"],
}

DEVIATIONS = {"dpdk": {}, "bmv2": {f"test_{test}": reason for reason, tests in _BMV2.items() for test in tests}}
