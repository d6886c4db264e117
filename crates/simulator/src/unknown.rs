//! What nobody has published about POOL's generators and dequantisation.

/// Something that is not known. A run that depends on it says so, or stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// The name of the unknown fact that reports it.
    pub name: &'static str,
    /// What is not known, and what is done about it.
    pub why: &'static str,
}

macro_rules! unknowns {
    ($($constant:ident = $name:literal, $why:literal;)*) => {
        impl Unknown {
            $(pub(crate) const $constant: Self = Self { name: $name, why: $why };)*

            /// The unknown that an [`Assumption`](crate::Assumption) stands in for, if it is one of these.
            pub fn behind(assumption: &str) -> Option<Self> {
                [$(Self::$constant),*].into_iter().find(|unknown| unknown.why == assumption)
            }
        }
    };
}

unknowns! {
    XORWOW_START = "pool.xorwow.start_state",
        "Xorwow's state at start-up, whose counter word is not published; set the state first";
    XORWOW_SHIFTS = "pool.xorwow.shifts",
        "Xorwow's shift counts, taken from Marsaglia's paper, so draws may differ from a chip's";
    XORWOW_WORD_ORDER = "pool.xorwow.word_order",
        "the order of Xorwow's state words, taken to be x, y, z, w, v, d";
    LFSR_STEP = "pool.lfsr.step",
        "the LFSR's polynomial and what steps it, so its state is only stored and returned";
    LFSR_START = "pool.lfsr.start_state",
        "the LFSR's state at start-up, which is not published; set the state first";
    FLOAT_DRAW = "pool.rng.float_output",
        "how a draw becomes a float, which is not published; draw integers";
    EXTENDED_LAYOUT = "pool.extended.state_layout",
        "the operands of 0xf0 with spec 3 or 4, read only where they fit the layout of RandSetState or RandGetState";
    CODE_ORDER = "pool.dequantise.code_order",
        "the order of packed codes in a word, taken to be lowest bits first";
    GROUP_SCALE = "pool.dequantise.group_scale",
        "the place and the format of a group's scale, which are not published";
    NF4_TABLE = "pool.dequantise.nf4_table",
        "the firmware's table of NF4 values, which is not published";
}
