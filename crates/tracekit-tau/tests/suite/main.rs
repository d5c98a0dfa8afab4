mod damage;
mod hybrid;
mod inference;
mod native;
mod recorded;
mod support;
mod writing;
