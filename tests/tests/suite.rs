//! The tests of the library and the patcher as a whole. They are one binary because cargo runs
//! binaries one after another: together they keep every core busy, and prove each kernel once.

mod end_to_end;
mod gpu;
mod ground_truth;
mod platforms;
mod portable;
mod release;
