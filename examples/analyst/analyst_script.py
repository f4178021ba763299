"""What the scripted model says. Every figure in its replies is read from a tool's answer."""

import re

from scripted_model import Conversation, Reply

LOAD = """\
import pandas as pd
sales = pd.read_csv("sales.csv")
sales["revenue"] = sales.units * sales.unit_price
for region, total in sales.groupby("region").revenue.sum().items():
    print(f"{region}: {total:.2f}")
"""
DRAW = """\
monthly = sales.pivot(index="month", columns="region", values="revenue")
axes = monthly.plot(marker="o", title="Monthly revenue by region", figsize=(8, 4.5), ylim=0)
axes.set(xlabel="Month", ylabel="Revenue");
"""
RECOMPUTE = """\
import collections, csv, decimal
totals = collections.Counter()
for row in csv.DictReader(open("sales.csv")):
    totals[row["region"]] += int(row["units"]) * decimal.Decimal(row["unit_price"])
for region, total in totals.items():
    print(f"{region}: {total:.2f}")
"""


def figures(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+): (\d+\.\d\d)$", text, re.MULTILINE))


def reply(conversation: Conversation) -> Reply:
    analyst = "You are Analyst" in conversation.prompt
    cells, results = [LOAD, DRAW] if analyst else [RECOMPUTE], conversation.results
    if len(results) < len(cells):
        return [("sandbox_run_python", {"code": cells[len(results)], "timeout_seconds": None})]
    found = figures(results[0])
    if analyst:
        lines = [f"{region}: {total}" for region, total in found.items()]
        return "\n".join(lines + re.findall(r"/workspace/outputs/\S+\.png", results[1]))
    if found and found == figures(conversation.prompt):
        return f"CONFIRMED: all {len(found)} totals match."
    return f"WRONG: I get {found}."
