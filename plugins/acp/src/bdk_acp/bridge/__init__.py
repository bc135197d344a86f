"""A machine that connects out to the control plane, so that its owner can reach it from anywhere."""
