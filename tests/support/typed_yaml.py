"""Generates YAML in the forms that people type, which a dumper never writes."""

import itertools

KEYS = ["a", "b", "name", "k8s.io/x", "d e", '"q"', "'s'", "80", "on"]
WORDS = ["x", "1", "yes", "two words", "'it''s'", '"a # b"', "~", "null", '""', "Zürich", "a\tb", "{}", "[]"]
FLOWS = ["[x, z]", "[ 1 ]", "{a: 1}", "{ a: x, b: [1, 2], }", "{a: , b: 1}", "{a, b}", "[a: 1, x]", '{"a": {"b": 1}}']
HEADERS = ["|", "|-", "|+", ">", ">-", ">+"]


class Typist:
    """Each comment on a line of its own is `# note N`, and each at the end of a line is `# remark N`."""

    def __init__(self, random):
        self.random, self.numbers, self.anchors, self.mappings = random, itertools.count(), [], []
        self.step, self.dash = random.choice([2, 4]), random.choice([0, 2])

    def chance(self, share):
        return self.random.random() < share

    def text(self):
        lines = [*self.random.choice([[], ["---"], ["# top"]]), *self.mapping(0, 0)]
        newline = self.random.choice(["\n", "\n", "\r\n"])
        return newline.join(lines) + self.random.choice(["", newline, newline * 2])

    def line_end(self):
        remark = f"# remark {next(self.numbers)};"
        return self.random.choice([*[""] * 8, " ", "\t", " \t", f"  {remark}", f"\t{remark}"])

    def between(self, column):
        """The comment is indented no deeper than the key, or it could be part of a text above it."""
        note = f"# note {next(self.numbers)};"
        return self.random.choice([*[[]] * 8, [""], [note], [" " * column + note], ["", " " * column + note, ""]])

    def mapping(self, column, depth):
        lines = []
        if self.mappings and self.chance(0.2):
            lines.append(f"{' ' * column}<<: *{self.random.choice(self.mappings)}{self.line_end()}")
        for key in self.random.sample(KEYS, self.random.randint(1, 4 if depth < 2 else 2)):
            lines += self.between(column) if lines else []
            lines += self.value(f"{' ' * column}{key}{self.random.choice([':'] * 9 + [' :'])}", column, depth, True)
        return lines

    def sequence(self, column, depth):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.between(column) if lines else []
            if depth < 4 and self.chance(0.5):
                gap = self.random.choice([2, 2, 4])
                first, *rest = self.random.choice([self.mapping] * 4 + [self.sequence])(column + gap, depth + 1)
                lines += [" " * column + "-" + first[column + 1 :], *rest]
            else:
                lines += self.value(" " * column + "-", column, depth, False)
        return lines

    def value(self, lead, column, depth, after_key):
        forms = ["word", "word", "empty", "flow", "block", "folded", *["alias"] * bool(self.anchors)]
        form = self.random.choice(forms + ["mapping"] * 4 * (depth < 3) + ["sequence"] * 2 * (depth < 3))
        if form == "alias":
            return [f"{lead} *{self.random.choice(self.anchors)}{self.line_end()}"]
        anchor = f"n{next(self.numbers)}" if self.chance(0.2) else ""
        lead, inner = f"{lead} &{anchor}" if anchor else lead, " " * (column + self.step)
        if form in ("word", "flow"):
            lines = [f"{lead} {self.random.choice(WORDS if form == 'word' else FLOWS)}{self.line_end()}"]
        elif form == "folded":
            quote = self.random.choice(["", '"'])
            lines = [f"{lead} {quote}goes on", f"{inner}below{quote}"]
        elif form == "block":
            body = self.random.choice([["one"], ["one", "", "  two\t"], ["# text", "a: b"], ["one", "  "]])
            lines = [f"{lead} {self.random.choice(HEADERS)}{self.line_end()}", *(inner + line for line in body)]
        else:
            # Kubernetes takes no tab right after a dash.
            lines = [lead + self.line_end().replace("\t", " " if lead.endswith("-") else "\t")]
            lines += [f"{inner}  # note {next(self.numbers)};"] if self.chance(0.1) else []
            if form == "mapping":
                lines += self.mapping(column + self.step, depth + 1)
            elif form == "sequence":
                lines += self.sequence(column + (self.dash if after_key else 2), depth + 1)
        if anchor:
            self.anchors.append(anchor)
            self.mappings += [anchor] if form == "mapping" else []
        return lines
