OMH_CPU([riscv64], [riscv64])
