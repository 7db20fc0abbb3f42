OMH_CPU([aarch64], [aarch64|arm64], [-mgeneral-regs-only])
