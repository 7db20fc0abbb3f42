OMH_CPU([x86_64], [x86_64], [-mgeneral-regs-only])
