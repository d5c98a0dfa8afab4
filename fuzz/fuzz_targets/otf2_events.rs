#![no_main]

tracekit_fuzz::target!("otf2_events");
