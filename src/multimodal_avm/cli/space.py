"""`mavm space`."""

import datetime as dt
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import multimodal_avm as mavm
from multimodal_avm.cli import options
from multimodal_avm.cli.options import Ads, Model, OutTable, configured, setting
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic, check_distinct

if TYPE_CHECKING:
    import pandas as pd

    from multimodal_avm.space.network import Network, Trip
    from multimodal_avm.space.plane import Grid

app = typer.Typer(help="Amenities, travel times and location scores.", no_args_is_help=True, rich_markup_mode=None)

CityFolder = Annotated[Path, typer.Argument(metavar="CITY", help="A folder written by `mavm space build`.")]
Points = Annotated[Path, typer.Argument(metavar="POINTS", help="A table of id, lat and lon.")]
Mode = Annotated[Literal["walk", "drive", "transit"], typer.Option(help="How to travel.")]
Leave = Annotated[
    str | None, typer.Option(metavar="DATETIME", help="Local time, as 2024-03-06T08:00. By default, the city's peak.")
]
Window = Annotated[int, typer.Option(min=1, max=120, help="Leave in each of so many minutes, and take the median.")]
WALK_KMH = setting("space.walk_kmh", float, help="Walking speed; 4.8 by default.")


@app.command()
@configured(options.CONFIG)
def build(
    settings: "mavm.Config",
    out: Annotated[Path, typer.Option(help="The city folder to write.")],
    osm: Annotated[Path | None, typer.Option(help="An OpenStreetMap extract: .osm.pbf or .osm.")] = None,
    gtfs: Annotated[list[Path] | None, typer.Option(help="A GTFS zip; repeat for more.")] = None,
    layer: Annotated[list[Path] | None, typer.Option(help="Your own points or polygons; repeat for more.")] = None,
    series: Annotated[list[Path] | None, typer.Option(help="Figures by date and district; repeat for more.")] = None,
    date: Annotated[
        dt.datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The timetables' day; a usual weekday by default.")
    ] = None,
) -> None:
    """Prepare a city, once, for `train --space` and the other commands."""
    from multimodal_avm.space.build import build_city
    from multimodal_avm.space.city import check_city_target, save_city

    check_city_target(out)
    day = date.date() if date else None
    city, network = build_city(osm, gtfs or (), layer or (), series or (), day, settings)
    save_city(city, network, out)
    km2 = len(city.grid.keys) * city.grid.side**2 / 1e6
    timetables = f", with the timetables of {network.day}" if network.day else ""
    typer.echo(f"{out}: {len(city.columns)} features over {km2:,.0f} km², every {city.grid.side:g} m{timetables}")


@app.command()
@configured(options.CONFIG)
def features(settings: "mavm.Config", city: CityFolder, ads: Ads, out: OutTable) -> None:
    """Write each ad's place and its space features."""
    from multimodal_avm.ingest import write_table
    from multimodal_avm.space import load_city

    check_distinct(ADS=ads, out=out)
    prepared, listings = load_city(city), mavm.read_listings(ads, settings)
    table = prepared.describe(listings, settings.space)
    write_table(listings[["listing_id"]].join(table), out)
    typer.echo(f"{out}: {(table['space_reason'] == '').sum():,} of {len(table):,} ads are on the map")


@app.command()
@configured(WALK_KMH, options.CONFIG)
def times(
    settings: "mavm.Config",
    city: CityFolder,
    points: Points,
    out: OutTable,
    mode: Mode = "walk",
    leave: Leave = None,
    window: Window = 1,
) -> None:
    """Write the minutes, door to door, between every two points."""
    from multimodal_avm.ingest import write_table
    from multimodal_avm.space.network import travel_times

    check_distinct(POINTS=points, out=out)
    write_table(travel_times(*_journeys(city, points, mode, leave, window, settings)), out)


@app.command()
@configured(WALK_KMH, options.CONFIG)
def isochrone(
    settings: "mavm.Config",
    city: CityFolder,
    points: Points,
    out: Annotated[Path, typer.Option(help="The GeoJSON file to write.")],
    minutes: Annotated[list[float] | None, typer.Option(min=0, max=180, help="15 by default; repeat for more.")] = None,
    mode: Mode = "walk",
    leave: Leave = None,
    window: Window = 1,
) -> None:
    """Write the area that can be reached from each point."""
    from multimodal_avm.space.network import isochrones

    check_distinct(POINTS=points, out=out)
    areas = isochrones(*_journeys(city, points, mode, leave, window, settings), minutes or [15])
    with atomic(out) as scratch:
        scratch.write_text(json.dumps(areas), encoding="utf-8")


@app.command()
@configured(options.CONFIG)
def score(
    settings: "mavm.Config",
    model: Model,
    ads: Ads,
    out: OutTable,
    places: Annotated[Path | None, typer.Option(help="Score these id, lat and lon, from the nearest of ADS.")] = None,
    page: Annotated[Path | None, typer.Option("--map", help="Also write a map, as HTML that opens offline.")] = None,
    streets: Annotated[Path | None, typer.Option(metavar="CITY", help="Draw this city's streets on the map.")] = None,
) -> None:
    """Write the location score: what its place adds to each home's value, overall and by category."""
    from multimodal_avm.explain.location_score import LocationScores, full_score
    from multimodal_avm.ingest import write_table
    from multimodal_avm.report.location_map import location_map
    from multimodal_avm.report.page import write_page
    from multimodal_avm.space.city import load_network
    from multimodal_avm.space.network import read_points

    check_distinct(ADS=ads, out=out, map=page)
    check_distinct(places=places, out=out, map=page)
    avm, network = mavm.AVM.load(model, settings), load_network(streets) if streets else None
    points = read_points(places, settings.read) if places else None
    listings, city = avm.read_ads(ads), avm.pipeline.city
    valued, placed = avm.value(listings), city.describe(listings, settings.space) if city else listings
    degrees, full = placed.reindex(columns=["lon", "lat"]).to_numpy(float), full_score(avm.pipeline.homes)
    scores = LocationScores.of(avm.column_effects(listings), valued["value"].to_numpy(), degrees, full)
    if points is None:
        table = valued[["listing_id"]].join(scores.homes()).join(valued[["status", "reason"]])
    else:
        table = points[["id"]].join(scores.at(points[["lon", "lat"]].to_numpy()))
    write_table(table, out)
    if page:
        write_page(location_map(table, table.iloc[:, 0], network), page)


def _journeys(
    city: Path, points: Path, mode: Mode, leave: str | None, window: int, settings: "mavm.Config"
) -> tuple["Network", "Grid", "pd.DataFrame", "Trip"]:
    from multimodal_avm.space.city import load_city, load_network
    from multimodal_avm.space.network import Trip, read_points

    network = load_network(city)
    try:
        when = dt.datetime.fromisoformat(leave) if leave else None
    except ValueError as error:
        raise InputError(f"--leave: {leave!r} is not a date and time such as 2024-03-06T08:00") from error
    if when and when.tzinfo:
        raise InputError("--leave is the city's own clock time: leave out the time zone")
    if network.day and not when:
        when = dt.datetime.fromisoformat(network.day) + dt.timedelta(hours=settings.space.peak_hour)
    trip = Trip(mode, settings.space.walk_kmh, when, tuple(range(window)))
    return network, load_city(city).grid, read_points(points, settings.read), trip
