from pathlib import Path
from typing import Annotated

import typer

import huegen
from huegen.errors import require
from huegen_cli.batch import Reader, for_each_photo, plan_results
from huegen_cli.commands import options
from huegen_cli.outputs import claim, expand_folders, names_a_file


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
    sources = expand_folders(photos, skip=out)
    reader = Reader(sources)  # the first photo is decoded during these imports
    from huegen.controls import Controls
    from huegen.cube import check_cube_name
    from huegen.model import RECOLOURING
    from huegen.recolouring import BUNDLED_MODEL
    from huegen.targets import AUTO
    from huegen_cli.recolourer import Recolourer, comparison_path
    from huegen_cli.targets import expand_targets, named_mixes, target_files

    method = None if transfer is None else huegen.Transfer(transfer, levels, swapped_levels, blend_levels)
    controls = Controls(strength, mask, keep_skin, match_tone, method, seed)
    if model is None and device == "auto" and backend != "tensorrt" and precision != "fp16":
        device = "cpu"  # the bundled model is done before a GPU would have started
    loaded = huegen.load(model or BUNDLED_MODEL, device, backend, precision, threads)
    config, groups = loaded.require_task(*RECOLOURING), expand_targets(to or [], out)
    names, mixes = zip(*named_mixes(groups, config, weights, each, auto, seed), strict=True)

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
        [*results, *(map(comparison_path, results) if compare else []), *filter(None, [save_look])],
        [
            loaded.path,
            *target_files(groups),
            *filter(None, [mask]),
            *fitted_on,
            *(photo for photo, _ in jobs),
        ],
        overwrite,
    )
    recolourer = Recolourer(loaded, names, mixes, controls, save_look, compare)
    if fitted_on:
        recolourer.share_looks(fitted_on)
    for_each_photo(reader, jobs, recolourer.write_sheet if is_sheet else recolourer.write_results)
