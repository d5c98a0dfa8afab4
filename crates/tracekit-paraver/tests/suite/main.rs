mod damage;
mod invariants;
mod read;
mod support;
mod vocabulary;
mod write;
mod write_hybrid;
