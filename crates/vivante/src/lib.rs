//! VeriSilicon (Vivante) VIP: chips, config files, compiled models and SDKs.
pub mod chip;
pub mod config;
pub mod nbg;
pub mod op_types;
pub mod sdk;
