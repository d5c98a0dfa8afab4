//! The names of the records and fields that tracekit understands.

macro_rules! names {
    ($(#[$doc:meta])* $type:ident { $($variant:ident $($name:literal)|*,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub(crate) enum $type { $($variant),* }

        impl $type {
            pub(super) const COUNT: usize = [$(Self::$variant),*].len();

            pub(super) fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($($name => Some(Self::$variant),)*)*
                    _ => None,
                }
            }
        }
    };
}

names! {
    /// `Definition` defines a record type. `Other` has another name, or lacks a field of its name's kind.
    Kind {
        Definition,
        Other,
        AddTime "add_time",
        SubTime "sub_time",
        // The index.
        File "file_declaration",
        FileContent "anchor_file_declaration",
        WillyList "willy_list",
        String "stf_string",
        // Declarations.
        Clock "clock_resolution",
        Duration "duration",
        Processes "process_declaration",
        Willy "willy_definition",
        WillyName "willy_name",
        Group "group_definition",
        Communicator "communicator_definition",
        Class "class_definition",
        Function "function_definition",
        Operation "collective_operation_definition",
        Counter "counter_definition",
        Info "info",
        // Events.
        Enter "enter_function",
        Leave "leave_function",
        CounterValue "counter_value",
        Comment "comment",
        Message "one_to_one_communication",
        Barrier "all_communication",
        OneToAll "one_to_all_communication",
        AllToOne "all_to_one_communication",
        AllToAll "all_to_all_communication",
        // Statistics.
        Summary "event_summary",
        FunctionProfile "function_profile",
        MessageProfile "onetoone_profile",
        CollectiveProfile "collop_profile",
    }
}

names! {
    /// Several names share a variant where they play the same part in different records.
    Field {
        Time "time",
        Id "id",
        Name "name",
        Text "string" | "suffix" | "info" | "text" | "unit",
        Type "type" | "filetype",
        AnchorFile "anchor_file",
        DataFile "data_file",
        Categories "categories",
        Willies "willies",
        First "first_id_gtp",
        Last "last_id_gtp",
        Stride "stride",
        LeftSize "left_size",
        Resolution "resolution",
        EventBits "eventbits",
        End "end",
        Threads "thread_numbers_gtp",
        Willy "willy_gtp",
        Host "hostname",
        IsTotal "do_diff",
        LowerBound "lower_bound",
        Function "function",
        Values "values",
        Counters "counters",
        Sender "sender_gtp",
        Receiver "receiver_gtp",
        ReceiveTime "receive_time",
        Communicator "communicator",
        Size "size",
        Tag "tag",
        SenderFunction "sender_function",
        ReceiverFunction "receiver_function",
        Starts "start_time",
        Durations "delta",
        RootBytes "sent" | "recvd",
        SendSizes "send_size",
        ReceiveSizes "receive_size",
        Count "count",
        TotalSelf "total_self",
        TotalInclusive "total_inclusive",
        Messages "num_one_to_ones",
        Collectives "num_collectives",
    }
}
