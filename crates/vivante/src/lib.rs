//! VeriSilicon (Vivante) VIP: chips, config files, compiled models and SDKs.
