//! The records of definition and marker files. Names are ids of strings.

use super::{Few, Fixed, IdMap, Text, Typed, records};

records! {
    /// A record of the archive's definition file.
    GlobalDefinition, sized by Actual;
    5 ClockProperties { timer_resolution: u64, global_offset: u64, trace_length: u64, realtime_timestamp: Option<u64> }
    6 Paradigm { paradigm: u8, name: u32, paradigm_class: u8 }
    7 ParadigmProperty { paradigm: u8, property: u8, value: Typed }
    8 IoParadigm {
        id: u8, identification: u32, name: u32, io_paradigm_class: u8, io_paradigm_flags: u32,
        properties: Few<(u8, Typed)>,
    }
    10 StringDefinition { id: u32, string: Text }
    11 Attribute { id: u32, name: u32, value_type: u8, description: Option<u32> }
    12 SystemTreeNode { id: u32, name: u32, class_name: u32, parent: u32 }
    13 LocationGroup {
        id: u32, name: u32, location_group_type: u8, system_tree_parent: u32, creating_location_group: Option<u32>,
    }
    14 Location { id: u64, name: u32, location_type: u8, number_of_events: u64, location_group: u32 }
    15 Region {
        id: u32, name: u32, description: u32, old_type: u8, source_file: u32, begin_line_number: u32,
        end_line_number: u32, canonical_name: Option<u32>, region_role: Option<u8>, paradigm: Option<u8>,
        region_flags: Option<u32>,
    }
    16 Callsite { id: u32, source_file: u32, line_number: u32, entered_region: u32, left_region: u32 }
    17 Callpath { id: u32, parent: u32, region: u32 }
    18 Group {
        id: u32, name: u32, old_type: u8, members: Vec<u64>, group_type: Option<u8>, paradigm: Option<u8>,
        group_flags: Option<u32>,
    }
    19 MetricMember {
        id: u32, name: u32, description: u32, metric_type: u8, metric_mode: u8, value_type: u8, base: u8, exponent: i64,
        unit: u32,
    }
    20 MetricClass { id: u32, members: Few<u32>, metric_occurrence: u8, recorder_kind: Option<u8> }
    21 MetricInstance { id: u32, metric_class: u32, recorder: u64, metric_scope: u8, scope: u64 }
    22 Comm { id: u32, name: u32, group: u32, parent: u32, flags: Option<u32> }
    23 Parameter { id: u32, name: u32, parameter_type: u8 }
    24 RmaWin { id: u32, name: u32, comm: u32, flags: Option<u32> }
    25 MetricClassRecorder { metric: u32, recorder: u64 }
    26 SystemTreeNodeProperty { system_tree_node: u32, name: u32, string_value: u32, value: Option<Typed> }
    27 SystemTreeNodeDomain { system_tree_node: u32, system_tree_domain: u8 }
    28 LocationGroupProperty { location_group: u32, name: u32, string_value: u32, value: Option<Typed> }
    29 LocationProperty { location: u64, name: u32, string_value: u32, value: Option<Typed> }
    30 CartDimension { id: u32, name: u32, size: u32, cart_periodicity: u8 }
    31 CartTopology { id: u32, name: u32, communicator: u32, dimensions: Few<u32> }
    32 CartCoordinate { cart_topology: u32, rank: u32, coordinates: Few<u32> }
    33 SourceCodeLocation { id: u32, file: u32, line_number: u32 }
    34 CallingContext { id: u32, region: u32, source_code_location: u32, parent: u32 }
    35 CallingContextProperty { calling_context: u32, name: u32, value: Typed }
    36 InterruptGenerator { id: u32, name: u32, interrupt_generator_mode: u8, base: u8, exponent: i64, period: u64 }
    37 IoFileProperty { io_file: u32, name: u32, value: Typed }
    38 IoRegularFile { id: u32, name: u32, scope: u32 }
    39 IoDirectory { id: u32, name: u32, scope: u32 }
    40 IoHandle { id: u32, name: u32, file: u32, io_paradigm: u8, io_handle_flags: u32, comm: u32, parent: u32 }
    41 IoPreCreatedHandleState { io_handle: u32, mode: u8, status_flags: u32 }
    42 CallpathParameter { callpath: u32, parameter: u32, value: Typed }
    43 InterComm { id: u32, name: u32, group_a: u32, group_b: u32, common_communicator: u32, flags: u32 }
}

records! {
    /// A record of a location's definition file. It may also hold global kinds, from id 10, which no event needs.
    LocalDefinition, sized by Actual;
    5 MappingTable { mapping_type: u8, id_map: IdMap }
    6 ClockOffset { time: Fixed, offset: i64, standard_deviation: Fixed }
}

records! {
    /// A record of the marker file, where analysts and tools annotate a trace.
    MarkerRecord, sized by WorstCase;
    5 MarkerKind { id: u32, group: Text, category: Text, severity: u8 }
    6 Marker { time: u64, duration: u64, kind: u32, scope: u8, scope_id: u64, text: Text }
}
