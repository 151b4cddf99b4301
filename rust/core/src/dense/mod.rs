//! Dense symmetric matrices, alone and in stacks.
