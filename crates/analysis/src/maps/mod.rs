//! Splits a process's address space by what each mapping is for.
