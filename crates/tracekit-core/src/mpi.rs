//! What an MPI call does, told from its name.

macro_rules! operations {
    ($($name:ident $text:literal),* $(,)?) => {
        /// A collective operation. A non-blocking one has the operation of its blocking twin.
        #[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
        pub enum CollectiveOp { $($name),* }

        impl CollectiveOp {
            /// In the order of the discriminants.
            pub const ALL: &[CollectiveOp] = &[$(CollectiveOp::$name),*];

            /// The blocking call's name in lower case, without `MPI_`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => $text),* }
            }
        }
    };
}

operations! {
    Barrier "barrier", Bcast "bcast", Gather "gather", Gatherv "gatherv", Scatter "scatter", Scatterv "scatterv",
    Allgather "allgather", Allgatherv "allgatherv", Alltoall "alltoall", Alltoallv "alltoallv",
    Alltoallw "alltoallw", Allreduce "allreduce", Reduce "reduce", ReduceScatter "reduce_scatter", Scan "scan",
    Exscan "exscan", ReduceScatterBlock "reduce_scatter_block", NeighborAllgather "neighbor_allgather",
    NeighborAllgatherv "neighbor_allgatherv", NeighborAlltoall "neighbor_alltoall",
    NeighborAlltoallv "neighbor_alltoallv", NeighborAlltoallw "neighbor_alltoallw",
}

impl CollectiveOp {
    pub fn is_one_to_all(self) -> bool {
        matches!(self, Self::Bcast | Self::Scatter | Self::Scatterv)
    }

    pub fn is_all_to_one(self) -> bool {
        matches!(self, Self::Reduce | Self::Gather | Self::Gatherv)
    }

    pub fn has_root(self) -> bool {
        self.is_one_to_all() || self.is_all_to_one()
    }

    pub fn is_neighborhood(self) -> bool {
        self >= Self::NeighborAllgather
    }

    /// Whether no member of a real run can return before all have entered, provided that it moves data.
    pub fn synchronises(self) -> bool {
        matches!(self, Self::Barrier | Self::Allreduce | Self::Allgather | Self::Alltoall | Self::ReduceScatterBlock)
    }

    /// Takes what [`CollectiveOp::name`] gives.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|operation| operation.name() == name)
    }
}

/// MPI calls, grouped by what they do to messages.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum MpiCall {
    Init,
    Finalize,
    /// Send, Ssend and Rsend.
    Send,
    /// Bsend, which returns at once and has no request.
    BufferedSend,
    /// Isend and its variants.
    Isend,
    /// Recv and Mrecv.
    Recv,
    /// Irecv and Imrecv.
    Irecv,
    Sendrecv,
    /// Start, Startall and Isendrecv: they may both send and post.
    Start,
    Wait,
    /// Waitany and Waitsome.
    WaitAny,
    WaitAll,
    /// Test and its variants.
    Test,
    Probe,
    Collective(CollectiveOp),
    NonBlockingCollective(CollectiveOp),
    OneSided(OneSidedCall),
    /// MPI-IO.
    File,
    Other,
}

/// One-sided calls, grouped by how they synchronise.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum OneSidedCall {
    /// A put, a get or an atomic operation.
    Transfer,
    /// Creates or allocates a window.
    Create,
    Free,
    Fence,
    Post,
    Start,
    Complete,
    Wait,
    Lock,
    Unlock,
    Other,
}

impl OneSidedCall {
    fn of_window_call(stem: &str) -> Self {
        match stem {
            "win_create" | "win_create_dynamic" | "win_allocate" | "win_allocate_shared" => Self::Create,
            "win_free" => Self::Free,
            "win_fence" => Self::Fence,
            "win_post" => Self::Post,
            "win_start" => Self::Start,
            "win_complete" => Self::Complete,
            "win_wait" => Self::Wait,
            "win_lock" | "win_lock_all" => Self::Lock,
            "win_unlock" | "win_unlock_all" => Self::Unlock,
            _ => Self::Other,
        }
    }

    /// Whether every rank of the window makes the call together.
    pub fn is_collective(self) -> bool {
        matches!(self, Self::Create | Self::Free | Self::Fence)
    }
}

impl MpiCall {
    /// Takes C's spelling, Fortran's (`mpi_send_`, `MPI_SEND`) and the large-count one (`MPI_Send_c`).
    pub fn from_name(name: &str) -> Option<Self> {
        let call = Self::stem(name)?;
        let known = match call.as_str() {
            "init" | "init_thread" => Self::Init,
            "finalize" => Self::Finalize,
            "send" | "ssend" | "rsend" => Self::Send,
            "bsend" => Self::BufferedSend,
            "isend" | "ibsend" | "issend" | "irsend" => Self::Isend,
            "recv" | "mrecv" => Self::Recv,
            "irecv" | "imrecv" => Self::Irecv,
            "sendrecv" | "sendrecv_replace" => Self::Sendrecv,
            "start" | "startall" | "isendrecv" | "isendrecv_replace" => Self::Start,
            "wait" => Self::Wait,
            "waitany" | "waitsome" => Self::WaitAny,
            "waitall" => Self::WaitAll,
            "test" | "testany" | "testsome" | "testall" => Self::Test,
            "probe" | "iprobe" | "mprobe" | "improbe" => Self::Probe,
            "put" | "get" | "accumulate" | "get_accumulate" | "fetch_and_op" | "compare_and_swap" | "rput" | "rget"
            | "raccumulate" | "rget_accumulate" => Self::OneSided(OneSidedCall::Transfer),
            other => {
                let non_blocking = || other.strip_prefix('i').and_then(CollectiveOp::from_name);
                match (CollectiveOp::from_name(other), non_blocking()) {
                    (Some(operation), _) => Self::Collective(operation),
                    (_, Some(operation)) => Self::NonBlockingCollective(operation),
                    // Programs have functions of their own such as `mpi_setup`, but MPI reserves `MPI_`.
                    _ if !name.starts_with("MPI_") && !name.ends_with('_') => return None,
                    _ if other.starts_with("win_") => Self::OneSided(OneSidedCall::of_window_call(other)),
                    _ if other.starts_with("file_") => Self::File,
                    _ if name.starts_with("MPI_") || other.starts_with("comm_") => Self::Other,
                    _ => return None,
                }
            }
        };
        Some(known)
    }

    /// What follows `MPI_`, in lower case and without the suffix that a language binding adds.
    pub fn stem(name: &str) -> Option<String> {
        let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let call = name.get(4..).filter(|_| is_identifier && name[..4].eq_ignore_ascii_case("mpi_"))?;
        let call = call.trim_end_matches('_').to_ascii_lowercase();
        Some(call.strip_suffix("_c").unwrap_or(&call).to_owned()).filter(|call| !call.is_empty())
    }

    /// Whether the call completes requests that other calls started.
    pub fn completes_requests(self) -> bool {
        matches!(self, Self::Wait | Self::WaitAny | Self::WaitAll | Self::Test)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_binding_spells_the_same_call() {
        for name in ["MPI_Send", "mpi_send_", "MPI_SEND", "MPI_Send_c"] {
            assert_eq!(MpiCall::from_name(name), Some(MpiCall::Send), "{name}");
        }
        assert_eq!(MpiCall::from_name("MPI_Iallreduce"), Some(MpiCall::NonBlockingCollective(CollectiveOp::Allreduce)));
    }

    #[test]
    fn lookalikes_are_not_mpi_calls() {
        for name in ["mpi_setup", "mpi_setup_", "MPI Collective Sync", "MPI_", "MPI_Send wrapper", "mpé_x"] {
            assert_eq!(MpiCall::from_name(name), None, "{name}");
        }
    }
}
