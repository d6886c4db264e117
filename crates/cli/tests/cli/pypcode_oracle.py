"""Compares the scalar instructions in a `disasm --json` ledger with Ghidra's decoder, and prints the counts."""

import json
import re
import sys
from collections import Counter

import pypcode

# Ghidra knows only LX cores, where these encodings belong to MAC16, call12 and floating point.
NX_ONLY = {"const16", "addi.a", "depbits"}
TARGET_FIRST = {"ball", "bany", "bnall", "bnone"}
SWAPPED = {"rer", "wer"}
REGISTER_MOVES = {"rsr", "wsr", "xsr", "rur", "wur"}


def parse(text: str) -> tuple[str, list[str]]:
    """The mnemonic and the operands, with numbers in one spelling."""
    mnemonic, *operands = re.split(r"[ ,]+", text.strip(" ,"))
    return mnemonic, [str(int(word, 0) & 0xFFFFFFFF) if re.match(r"-?\d", word) else word for word in operands]


def as_ghidra_spells_it(text: str) -> tuple[str, list[str]]:
    mnemonic, operands = parse(text)
    if mnemonic in TARGET_FIRST:
        return mnemonic, [operands[2], *operands[:2]]
    if mnemonic in SWAPPED:
        return mnemonic, operands[::-1]
    if mnemonic == "movi.n":
        return mnemonic, [operands[0], str(int(operands[1]) & 0xFF)]
    if mnemonic == "rotw":
        return mnemonic, [str(int(operands[0]) & 0xF)]
    if mnemonic == "or" and operands[1] == operands[2]:
        return "mov", operands[:2]
    if (mnemonic, operands) == ("jx", ["a0"]):
        return "ret", []
    return mnemonic, operands


def is_known_slip(ours: str, theirs: str) -> bool:
    """Ghidra has 0x1000 for the constant 0x10000, licw on top of rems, and the MMU's name for the MPU's register."""
    is_unsigned_bound = ours.startswith(("bltui", "bgeui")) and agrees(ours.replace(" 0x10000,", " 0x1000,"), theirs)
    return is_unsigned_bound or (ours[:4], theirs[:4]) == ("rems", "licw") or (".mpuenb" in ours and "RASID" in theirs)


def agrees(ours: str, theirs: str) -> bool:
    (mnemonic, operands), other = as_ghidra_spells_it(ours), parse(theirs)
    stem = mnemonic.split(".")[0]
    if stem not in REGISTER_MOVES:
        return (mnemonic, operands) == other
    # Either side may give a special register by name or by number. Only like is compared with like.
    register = mnemonic.partition(".")[2] or operands[1]
    is_comparable = register.isdigit() == other[1][1].isdigit()
    return (stem, operands[0]) == (other[0], other[1][0]) and (not is_comparable or register == other[1][1].lower())


def main(path: str) -> None:
    with open(path) as file:
        listings = [fact["value"] for fact in json.load(file)["facts"] if fact["name"] == "xtensa.listing"]
    context = pypcode.Context("Xtensa:LE:32:default")
    counts: Counter[str] = Counter()
    differ = []
    for line in (line for listing in listings for line in listing["instructions"]):
        ours = line["text"]
        if ours.startswith(".") and ours != ".unknown":
            continue
        try:
            code = bytes.fromhex(line["bytes"]) + bytes(8)
            decoded = context.disassemble(code, int(line["address"], 16), max_instructions=1).instructions[0]
        except pypcode.BadDataError:
            counts["unknown to both" if ours == ".unknown" else "unknown to pypcode"] += 1
            continue
        theirs = f"{decoded.mnem} {decoded.body}"
        if ours.split()[0] in NX_ONLY:
            counts[ours.split()[0]] += 1
        elif ours == ".unknown":
            counts["unknown to us"] += 1
        elif agrees(ours, theirs):
            counts["agree"] += 1
        elif is_known_slip(ours, theirs):
            counts["slips of Ghidra's"] += 1
        else:
            differ.append(f"{line['bytes']}: {ours} / {theirs}")
    print(json.dumps({**counts, "differ": sorted(set(differ))[:20]}))


if __name__ == "__main__":
    main(sys.argv[1])
