use std::path::PathBuf;

use npuscope_core::{Result, Settings, ShowOptions};

use super::Reply;
use crate::views;

/// Show one artifact in full
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope show model.nb
  npuscope show sdk.whl::sdk.tar.gz::lib/libGAL.so
  npuscope show libovxlib.so --op ADD")]
pub struct Arguments {
    /// A file, or a member of a container; or built-in operator types, such as ovxlib or ovxlib-1.1.37
    #[arg(required_unless_present = "op")]
    path: Option<PathBuf>,
    /// Print the tensor types that this ovxlib operator accepts, by the tables in PATH or else the newest built in
    #[arg(long, value_name = "NAME")]
    op: Vec<String>,
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = ShowOptions { operators: self.op.clone() };
        let ledger = npuscope_core::show(self.path.as_deref().unwrap_or("ovxlib".as_ref()), &options, settings)?;
        let view =
            if ledger.request.options.contains_key("tables") { views::op_types::page } else { views::show::page };
        Ok(Reply::new(ledger, view))
    }
}
