//! What the page is given. `browser-test/` checks what it makes of it.

mod page;
