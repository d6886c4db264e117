//! AWS Neuron: generations, NEFF files, the instruction set, firmware and the Q7 memory model.
