"""The engine: toolchain, builds, starts, modes and HMC for any Stan model."""
