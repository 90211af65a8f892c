from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import huegen
from huegen.comparison import comparison
from huegen.controls import Controls
from huegen.cube import check_cube_name
from huegen.errors import require
from huegen.looks import Lut
from huegen.model import RECOLOURING, Model
from huegen.picture import Picture, as_picture
from huegen.recolouring import BUNDLED_MODEL
from huegen.sheets import labelled_sheet, thumbnail
from huegen.targets import AUTO, Mixes
from huegen_cli.batch import for_each_photo, plan_results
from huegen_cli.commands import options
from huegen_cli.outputs import claim, expand_folders, names_a_file
from huegen_cli.targets import expand_targets, named_mixes, target_files


def recolor(
    photos: options.PhotosArgument,
    out: options.ResultsOption,
    to: Annotated[list[str] | None, typer.Option(help=f"{options.TARGET_HELP} Several are mixed.")] = None,
    weights: Annotated[str | None, typer.Option(help="One for each --to, such as 2,1.")] = None,
    each: Annotated[bool, typer.Option("--each", help="One result for each target, not their mix.")] = False,
    auto: Annotated[
        int | None,
        typer.Option(metavar="N", help="N suggestions: bundled palettes, or random mixes of the targets."),
    ] = None,
    strength: options.StrengthOption = 1.0,
    mask: options.MaskOption = None,
    keep_skin: Annotated[bool, typer.Option("--keep-skin", help="Leave skin tones as they are.")] = False,
    match_tone: Annotated[
        bool, typer.Option("--match-tone", help="Take the target's brightness and contrast too.")
    ] = False,
    fit_on: Annotated[
        str, typer.Option(help="each: a look for each photo. all, or a photo's path: one look for all.")
    ] = "each",
    save_look: Annotated[Path | None, typer.Option(help="Keep the look in this .cube file.")] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also write NAME-compare.png: before, target and after.")
    ] = False,
    model: Annotated[Path | None, typer.Option("--model", "-m", help="By default, the bundled one.")] = None,
    transfer: Annotated[
        str | None, typer.Option(help="How a ReHistoGAN reaches full size: grid (default), pyramid or mkl.")
    ] = None,
    levels: Annotated[int, typer.Option(help="The pyramid's levels.")] = 6,
    swapped_levels: Annotated[int, typer.Option(help="Its coarsest levels, taken from the network.")] = 1,
    blend_levels: Annotated[bool, typer.Option("--blend-levels", help="Blend its other levels.")] = False,
    seed: options.SeedOption = 0,
    overwrite: options.OverwriteOption = False,
    device: options.DeviceOption = "auto",
    backend: options.BackendOption = "auto",
    precision: options.PrecisionOption = "auto",
    threads: options.ThreadsOption = None,
) -> None:
    """Give photos the colours of a picture, a histogram or a palette."""
    method = None if transfer is None else huegen.Transfer(transfer, levels, swapped_levels, blend_levels)
    controls = Controls(strength, mask, keep_skin, match_tone, method, seed)
    if model is None and device == "auto" and backend != "tensorrt" and precision != "fp16":
        device = "cpu"  # the bundled model is done before a GPU would have started
    loaded = huegen.load(model or BUNDLED_MODEL, device, backend, precision, threads)
    config, groups = loaded.require_task(*RECOLOURING), expand_targets(to or [], out)
    names, mixes = zip(*named_mixes(groups, config, weights, each, auto, seed), strict=True)

    sources = expand_folders(photos, skip=out)
    is_sheet = (auto is not None or to == [AUTO]) and len(names) > 1 and names_a_file(out)
    require(
        not (is_sheet and compare), f"{out}: is a sheet already. Leave out --compare, or give -o a folder."
    )
    jobs = plan_results(sources, [""] if is_sheet else names, out)
    results = [path for _, paths in jobs for path in paths]
    fitted_on = {"each": [], "all": [photo for photo, _ in jobs]}.get(fit_on, [Path(fit_on)])
    if save_look:
        check_cube_name(save_look)
        require(
            len(names) == 1, f"{save_look}: holds one look, but there are {len(names)} targets. Choose one."
        )
        require(bool(fitted_on) or len(jobs) == 1, f"{save_look}: holds one look. Add --fit-on all.")
    claim(
        [*results, *(map(_comparison_path, results) if compare else []), *filter(None, [save_look])],
        [
            loaded.path,
            *target_files(groups),
            *filter(None, [mask]),
            *fitted_on,
            *(photo for photo, _ in jobs),
        ],
        overwrite,
    )
    recolourer = _Recolourer(loaded, mixes, controls, save_look)
    if fitted_on:
        recolourer.share_looks(_readable(fitted_on) if fit_on == "all" else fitted_on)

    def work(photo: Path, paths: list[Path]) -> None:
        picture = as_picture(photo)
        recoloured = recolourer.results(picture)
        if is_sheet:
            _save(labelled_sheet(list(zip(names, map(thumbnail, recoloured), strict=True))), out)
            return
        for result, mix, path in zip(recoloured, mixes, paths, strict=True):
            _save(result, path)
            if compare:
                _save(comparison(picture, mix, result, config), _comparison_path(path))

    for_each_photo(jobs, work)


@dataclass
class _Recolourer:
    model: Model
    mixes: Mixes
    controls: Controls
    look_path: Path | None
    shared: list[Lut] | None = None

    def share_looks(self, photos: Iterable[Picture | Path]) -> None:
        self.shared = list(self.model.fit_looks(photos, self.mixes, self.controls))
        self._keep(self.shared[0])

    def results(self, photo: Picture) -> Iterator[Picture]:
        if self.shared:
            for look in self.shared:
                yield look.apply(photo, mask=self.controls.mask, threads=self.model.threads)
            return
        yield from self.model.recolor_mixes(photo, self.mixes, self.controls)
        if self.look_path:  # last, so that a photo which fails leaves no look behind
            self._keep(next(self.model.fit_looks([photo], self.mixes, self.controls)))

    def _keep(self, look: Lut) -> None:
        if self.look_path:
            look.save(self.look_path)
            typer.echo(self.look_path)
        if look.error is not None:
            typer.echo(
                f"The LUT differs from the model's own result by {look.error:.1f} levels of 255 (RMS)."
            )


def _readable(photos: list[Path]) -> Iterator[Picture]:
    """A bad photo is reported at its own turn, unless all are bad."""
    errors = []
    for photo in photos:
        try:
            yield as_picture(photo)
        except huegen.PictureError as error:
            errors.append(error)
    if len(errors) == len(photos):
        raise errors[0]


def _comparison_path(result: Path) -> Path:
    return result.with_name(f"{result.stem}-compare.png")


def _save(picture: Picture, path: Path) -> None:
    picture.save(path)
    typer.echo(path)
