"""gen-run."""

from huegen_cli.app import new_app, run_app
from huegen_cli.commands.apply import apply
from huegen_cli.commands.bench import bench
from huegen_cli.commands.describe import doctor, info
from huegen_cli.commands.generate import generate
from huegen_cli.commands.histogram import histogram
from huegen_cli.commands.recolor import recolor

app = new_app("Run huegen models, without PyTorch.")
for command in (recolor, apply, generate, histogram, info, bench, doctor):
    app.command()(command)


def main() -> None:
    run_app(app)
