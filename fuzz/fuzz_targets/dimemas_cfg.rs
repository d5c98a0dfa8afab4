#![no_main]

tracekit_fuzz::target!("dimemas_cfg");
