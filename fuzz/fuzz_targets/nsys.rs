#![no_main]

tracekit_fuzz::target!("nsys");
