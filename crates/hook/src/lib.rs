//! The library that vramscope preloads into a program.
