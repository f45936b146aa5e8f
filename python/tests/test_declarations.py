"""The ctypes declarations are written by hand, so the compiler checks them against the header."""

import ctypes
import subprocess
from pathlib import Path

from vramscope_stream import _c

INCLUDE = Path(__file__).parents[2] / "crates/stream-c/include"


def test_structures_and_constants_match_the_header():
    facts = [f"VS_{name} == {getattr(_c, name)}" for name in ("READ", "WRITE", "READ_WRITE")]
    facts += [f"VS_PAGEABLE_{name.upper()} == {value}" for name, value in _c.PAGEABLE.items()]
    for name, structure in vars(_c).items():
        if name.startswith("vs_"):
            facts.append(f"sizeof({name}) == {ctypes.sizeof(structure)}")
            for field, _ in structure._fields_:
                place, member = getattr(structure, field), field.removesuffix("_number")
                facts.append(f"offsetof({name}, {member}) == {place.offset}")
                facts.append(f"sizeof((({name} *)0)->{member}) == {place.size}")
    source = "#include <vramscope_stream.h>\n" + "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)
    assert len(facts) > 60
    subprocess.run(["cc", "-fsyntax-only", "-I", INCLUDE, "-xc", "-"], input=source, text=True, check=True)
