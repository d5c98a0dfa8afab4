//! Links and buses. A transfer takes an output link, an input link and a bus, holding what it has while it queues.

use std::collections::VecDeque;

use super::Key;
use super::agenda::{Agenda, Happening};
use crate::network::{Links, Machine};

pub(super) type JobId = u32;

/// What ends when a job does.
#[derive(Clone, Copy)]
pub(super) enum Delivery {
    Message {
        receiver: u32,
        id: Key,
    },
    /// One member's data for the root of a Reduce.
    Contribution {
        member: u32,
        meeting: u64,
    },
    Collective {
        meeting: u64,
    },
}

const OUT: usize = 0;
const IN: usize = 1;

#[derive(Clone, Copy)]
struct Job {
    delivery: Delivery,
    duration: f64,
    /// The sending and the receiving port, unless the job needs no links.
    ports: Option<[usize; 2]>,
    holds: [bool; 2],
    between_nodes: bool,
    bus: usize,
    buses_needed: u32,
}

/// The links of a node, or those that a rank has within its node.
#[derive(Clone)]
struct Port {
    /// By direction. Half-duplex links all count as output links.
    free: [u32; 2],
    half_duplex: bool,
    queues: [VecDeque<JobId>; 2],
    /// Jobs that hold an output link here while they queue for an input link, and so can lose it.
    stalled: Vec<JobId>,
}

impl Port {
    fn new(links: Links) -> Option<Self> {
        let (free, half_duplex) = match links {
            Links::Unlimited => return None,
            Links::FullDuplex { input, output } => ([output, input], false),
            Links::HalfDuplex(links) => ([links, 0], true),
        };
        Some(Self { free, half_duplex, queues: Default::default(), stalled: Vec::new() })
    }

    fn free(&mut self, direction: usize) -> &mut u32 {
        &mut self.free[if self.half_duplex { OUT } else { direction }]
    }

    fn can_take_over(&self, direction: usize) -> bool {
        !self.stalled.is_empty() && (direction == OUT || self.half_duplex)
    }
}

#[derive(Clone)]
struct Bus {
    free: u32,
    queue: VecDeque<JobId>,
}

impl Bus {
    fn new(buses: u32) -> Self {
        Self { free: buses, queue: VecDeque::new() }
    }
}

pub(super) struct Fabric<'a> {
    machine: &'a Machine<'a>,
    /// The nodes' ports, then the ranks', leaving out a level whose links are unlimited.
    ports: Vec<Port>,
    first_rank_port: usize,
    /// The machine's buses, then each node's.
    buses: Vec<Bus>,
    jobs: Vec<Job>,
    vacant: Vec<JobId>,
}

impl<'a> Fabric<'a> {
    pub fn new(machine: &'a Machine<'a>) -> Self {
        let ports = |links, count| Port::new(links).map_or(Vec::new(), |port| vec![port; count]);
        let (of_nodes, of_ranks) =
            (ports(machine.inter().links, machine.nodes), ports(machine.intra().links, machine.ranks()));
        let mut buses = vec![Bus::new(machine.intra().buses); 1 + machine.nodes];
        buses[0] = Bus::new(machine.inter().buses);
        let first_rank_port = of_nodes.len();
        Self {
            machine,
            ports: [of_nodes, of_ranks].concat(),
            first_rank_port,
            buses,
            jobs: Vec::new(),
            vacant: Vec::new(),
        }
    }

    pub fn transfer(&mut self, sender: u32, receiver: u32, duration: f64, delivery: Delivery) -> JobId {
        let level = self.machine.between(sender, receiver);
        let nodes = [sender, receiver].map(|location| self.machine.node_of(location) as usize);
        let [sender, receiver] = [sender, receiver].map(|location| self.machine.rank_of(location));
        let between_nodes = nodes[OUT] != nodes[IN];
        let (ports, bus) = match between_nodes {
            true => (nodes, 0),
            false => ([sender, receiver].map(|rank| self.first_rank_port + rank as usize), 1 + nodes[OUT]),
        };
        let ports = (level.links != Links::Unlimited && sender != receiver).then_some(ports);
        self.add(Job {
            delivery,
            duration,
            ports,
            holds: [false; 2],
            between_nodes,
            bus,
            buses_needed: level.buses.min(1),
        })
    }

    /// A collective needs no links, and all of the machine's buses.
    pub fn collective(&mut self, duration: f64, delivery: Delivery) -> JobId {
        let buses_needed = self.machine.inter().buses;
        self.add(Job { delivery, duration, ports: None, holds: [false; 2], between_nodes: true, bus: 0, buses_needed })
    }

    fn add(&mut self, job: Job) -> JobId {
        if let Some(id) = self.vacant.pop() {
            self.jobs[id as usize] = job;
            return id;
        }
        self.jobs.push(job);
        self.jobs.len() as JobId - 1
    }

    /// Takes what the job still lacks, or queues for it.
    pub fn request(&mut self, id: JobId, now: f64, agenda: &mut Agenda) {
        let Job { ports, between_nodes, bus, .. } = self.jobs[id as usize];
        let has_links = match ports {
            None => true,
            Some(ports) if between_nodes => self.take_node_links(id, ports),
            Some(ports) => self.take_rank_links(id, ports),
        };
        if has_links {
            self.buses[bus].queue.push_back(id);
            self.start_jobs(bus, now, agenda);
        }
    }

    pub fn finish(&mut self, id: JobId, now: f64, agenda: &mut Agenda) -> Delivery {
        let job = self.jobs[id as usize];
        self.vacant.push(id);
        for (direction, port) in job.ports.into_iter().flatten().enumerate() {
            *self.ports[port].free(direction) += 1;
            if self.ports[port].half_duplex {
                self.retry_first(port, 1 - direction, now, agenda);
            }
            self.retry_first(port, direction, now, agenda);
        }
        self.buses[job.bus].free += job.buses_needed;
        self.start_jobs(job.bus, now, agenda);
        job.delivery
    }

    fn retry_first(&mut self, port: usize, direction: usize, now: f64, agenda: &mut Agenda) {
        let Some(id) = self.ports[port].queues[direction].pop_front() else { return };
        if let Some([source, _]) = self.jobs[id as usize].ports {
            self.ports[source].stalled.retain(|&stalled| stalled != id);
        }
        self.request(id, now, agenda);
    }

    fn start_jobs(&mut self, bus: usize, now: f64, agenda: &mut Agenda) {
        let Bus { free, queue } = &mut self.buses[bus];
        while let Some(id) = queue.pop_front_if(|&mut id| self.jobs[id as usize].buses_needed <= *free) {
            *free -= self.jobs[id as usize].buses_needed;
            agenda.add(now + self.jobs[id as usize].duration, Happening::Finish(id));
        }
    }

    /// Returns whether the job now holds a link in that direction.
    fn take(&mut self, id: JobId, port: usize, direction: usize) -> bool {
        let (holds, free) = (&mut self.jobs[id as usize].holds[direction], self.ports[port].free(direction));
        if !*holds && *free > 0 {
            (*holds, *free) = (true, *free - 1);
        }
        *holds
    }

    fn take_rank_links(&mut self, id: JobId, ports: [usize; 2]) -> bool {
        // Taking half-duplex links in the order of their ranks keeps two transfers from holding one each.
        let backwards = self.ports[ports[OUT]].half_duplex && ports[OUT] > ports[IN];
        let order = if backwards { [IN, OUT] } else { [OUT, IN] };
        let lacking = order.into_iter().find(|&direction| !self.take(id, ports[direction], direction));
        lacking.inspect(|&direction| self.ports[ports[direction]].queues[direction].push_back(id)).is_none()
    }

    /// A job that can get both links takes over one whose holder is still queueing for its other link.
    fn take_node_links(&mut self, id: JobId, ports: [usize; 2]) -> bool {
        let has_output = self.take(id, ports[OUT], OUT);
        let [source, destination] = ports;
        let can_have_input = *self.ports[destination].free(IN) > 0 || self.ports[destination].can_take_over(IN);
        if !(has_output || can_have_input && self.ports[source].can_take_over(OUT)) {
            self.ports[source].queues[OUT].push_back(id);
            return false;
        }
        if !can_have_input {
            self.ports[destination].queues[IN].push_back(id);
            self.ports[source].stalled.push(id);
            return false;
        }
        for (direction, port) in ports.into_iter().enumerate() {
            if !self.take(id, port, direction) {
                self.evict(port);
                self.jobs[id as usize].holds[direction] = true;
            }
        }
        true
    }

    /// Sends the port's longest stalled job back to the front of the output queue, without its link.
    fn evict(&mut self, port: usize) {
        let loser = self.ports[port].stalled.remove(0);
        let job = &mut self.jobs[loser as usize];
        job.holds[OUT] = false;
        if let Some([_, destination]) = job.ports {
            // From the back, where it usually is: the queue is as long as the senders to one node are many.
            let queue = &mut self.ports[destination].queues[IN];
            queue.iter().rposition(|&queued| queued == loser).and_then(|at| queue.remove(at));
        }
        self.ports[port].queues[OUT].push_front(loser);
    }
}
