mod damage;
mod inference;
mod native;
mod recorded;
mod support;
mod writing;
