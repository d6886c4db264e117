use std::path::PathBuf;

use npuscope_core::{
    Error, Result, Settings,
    neuron::q7::{Slot, header::header, parse_number, picture::picture},
    output,
    q7::{self, LocateOptions, ReplayOptions, ViewOptions},
};

use super::Reply;
use crate::{page::Page, views};

/// The memory model of Neuron's Q7 (GPSIMD) cores
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope q7 map --chip trn1
  npuscope q7 locate 0x846095fc --chip trn1
  npuscope q7 replay kernel.q7
  npuscope q7 script -o lsp")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Map(Map),
    Locate(Locate),
    Replay(Replay),
    Script(Script),
}

impl Arguments {
    pub fn run(&self, settings: &Settings) -> Result<Reply> {
        match &self.command {
            Command::Map(arguments) => arguments.run(settings),
            Command::Locate(arguments) => arguments.run(settings),
            Command::Replay(arguments) => arguments.run(settings),
            Command::Script(arguments) => arguments.run(settings),
        }
    }
}

#[derive(clap::Args)]
struct View {
    /// A Neuron chip or generation, such as trn1 or cayman
    #[arg(long, value_name = "QUERY")]
    chip: String,
    /// One Q7 core, from 0 to 7
    #[arg(long, value_name = "N")]
    core: Option<Slot>,
    /// The NeuronCore or PREPROC cluster, such as tpb1 or preproc0 [default: tpb0]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

impl View {
    fn options(&self) -> ViewOptions {
        ViewOptions { chip: self.chip.clone(), core: self.core, cluster: self.cluster.clone() }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MapFormat {
    /// Aligned tables
    #[value(alias = "text")]
    Table,
    /// A C header
    #[value(aliases = ["h", "header"])]
    C,
    /// A picture of the cores and what they share
    Svg,
}

/// Print the address space as a table, a C header or a picture
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope q7 map --chip trn1
  npuscope q7 map --chip trn2 --core 3 --format c
  npuscope q7 map --chip trn1 -o cores.svg")]
struct Map {
    #[command(flatten)]
    view: View,
    /// What to print [default: a table, or what the name after -o ends with]
    #[arg(long, value_enum)]
    format: Option<MapFormat>,
    /// Write the header or the picture to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Map {
    fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = self.view.options();
        let (ledger, view) = (q7::map(&options, settings)?, options.viewpoint(settings)?);
        let by_name = || clap::ValueEnum::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        let text = match (self.format.or_else(by_name), &self.output) {
            (Some(MapFormat::C), _) => header(&view),
            (Some(MapFormat::Svg), _) => picture(&view),
            (_, None) => return Ok(Reply::new(ledger, views::q7::map)),
            (_, Some(_)) => {
                return Err(Error::usage("-o takes a name that ends with .h or .svg, or --format c or svg"));
            }
        };
        let mut page = Page::default();
        match &self.output {
            Some(path) => {
                output::write(path, text.as_bytes()).map_err(|error| Error::output(path, error))?;
                page.line(format!("wrote {}", path.display()));
            }
            None => page.verbatim(text),
        }
        Ok(Reply::new(ledger, |_| page))
    }
}

/// Say what is at an address, and which SoC or local address reaches the same byte
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope q7 locate 0x846095fc --chip trn1 --image libop_cpu3.so
  npuscope q7 locate MEM_WINDOW3_LO --chip trn1
  npuscope q7 locate 0x2803480010 --chip trn2")]
struct Locate {
    /// A local or SoC address; or a register, region or symbol, with an optional +OFFSET
    address: String,
    #[command(flatten)]
    view: View,
    /// A library whose sections and symbols are looked up
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// Read the address as a SoC address even if it fits in 32 bits
    #[arg(long)]
    soc: bool,
    /// The SoC address of the HBM scratch area, which the runtime chooses
    #[arg(long, value_name = "ADDRESS", value_parser = |text: &str| parse_number(text).ok_or("expected a number"))]
    scratch: Option<u64>,
}

impl Locate {
    fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = LocateOptions {
            view: self.view.options(),
            soc: self.soc,
            scratch: self.scratch,
            image: self.image.as_deref(),
        };
        Ok(Reply::new(q7::locate(&self.address, &options, settings)?, views::q7::locate))
    }
}

/// Run a script of translations, accesses and allocations, and report what would go wrong
#[derive(clap::Args)]
#[command(after_help = "A script has one step a line, and `#` starts a comment:
  core N|single                          later steps are this core's
  [NAME =] translate SOC                 neuron_translate
  load ADDRESS [SIZE]                    ADDRESS is a number or NAME, with any +N or -N; SIZE is 4 by default
  store ADDRESS [SIZE]
  [NAME =] allocate hbm|dataram|libc SIZE [ALIGNMENT]
  free [hbm|dataram|libc] ADDRESS
  stack [SIZE]                           call a kernel that was built with this STACK_SIZE
  [NAME =] stack push SIZE, stack pop SIZE
  barrier                                all cores meet
  window N LOCAL SIZE SOC [q7|sequencer|core N], window N off      from trn2 on
  set tpb|scratch|hbm_heap|libc_heap|local_stack VALUE             before the first step

Examples:
  npuscope q7 replay kernel.q7
  echo 'translate 0x1002012345' | npuscope q7 replay -")]
struct Replay {
    /// The script
    file: PathBuf,
    /// A Neuron chip or generation
    #[arg(long, value_name = "QUERY", default_value = "trn1")]
    chip: String,
    /// The core that starts [default: 0]
    #[arg(long, value_name = "N|single")]
    core: Option<Slot>,
    /// List every step and every fault
    #[arg(long)]
    all: bool,
}

impl Replay {
    fn run(&self, settings: &Settings) -> Result<Reply> {
        let options = ReplayOptions { chip: self.chip.clone(), core: self.core, all: self.all };
        Ok(Reply::new(q7::replay(&self.file, &options, settings)?, views::q7::replay))
    }
}

/// Write the linker scripts of a custom op
#[derive(clap::Args)]
#[command(after_help = "Examples:
  npuscope q7 script --core 3 > core3.ld
  npuscope q7 script --core single -o lsp_single
  npuscope q7 script -o lsp")]
struct Script {
    /// The core to link for. With -o and no core, all nine folders are written
    #[arg(long, value_name = "N|single", required_unless_present = "output")]
    core: Option<Slot>,
    /// A Neuron chip or generation
    #[arg(long, value_name = "QUERY", default_value = "trn1")]
    chip: String,
    /// Write the five script variants and `specs` into this folder. Nothing in it is overwritten
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Script {
    fn run(&self, settings: &Settings) -> Result<Reply> {
        let ledger = q7::script(&self.chip, self.core, self.output.as_deref(), settings)?;
        Ok(match self.output.clone() {
            Some(folder) => Reply::new(ledger, move |ledger| views::extract::page(ledger, &folder)),
            None => Reply::new(ledger, views::q7::script),
        })
    }
}
