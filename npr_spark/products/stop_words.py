"""Words that say how, when or where a photo was taken, or how it was received, not what it shows.

The default method ignores them. No list here names a subject, and the `ignore` setting adds more.
"""

import re

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from npr_spark.products.words import fold

GEAR = """
    canon nikon nikkor pentax olympus panasonic lumix sony fuji fujifilm finepix leica minolta
    konica ricoh sigma tamron tokina zeiss hasselblad mamiya rolleiflex yashica kodak ilford velvia
    polaroid holga lomo lomography eos rebel powershot coolpix cybershot dslr slr lens cameraphone
    digital analog analogue film flash strobe strobist tripod fisheye telephoto wideangle zoom raw
    iso mediumformat photoshop lightroom gimp photomatix instagram
"""
_TECHNIQUE = """
    photo photograph photography photographer foto picture pic image img dsc shot snapshot capture
    screenshot
    macro closeup bokeh dof hdr bw blackandwhite blackwhite monochrome sepia infrared exposure
    longexposure blur focus motion panorama portrait selfportrait selfie self landscape cityscape
    stilllife abstract texture pattern detail reflection shadow silhouette light lighting dark
    bright contrast square crop frame studio view perspective color colour colorful colourful
"""
_APPEARANCE = """
    black white grey gray red orange yellow green blue purple pink brown beige silver gold golden
    big small little large tiny long short tall slim wide round regular plain
"""
_RECEPTION = """
    flickr explore explored interesting interestingness geotagged tag blogged creativecommons
    favorite favourite fave award bravo winner best nice great good beautiful beauty pretty cute
    lovely love cool awesome amazing wonderful wow fun funny happy like thanks untitled new old
    perfect excellent superb fantastic fabulous gorgeous stunning brilliant incredible impressive
    outstanding terrific adorable congrats congratulations
"""
_TIME = """
    day night morning afternoon evening today sunrise sunset dawn dusk spring summer autumn fall
    winter january february march april may june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday weekend holiday vacation trip
"""
_SETTING = """
    sky cloud sun moon water sea ocean lake river rain fog nature city town urban street downtown
    skyline building architecture wall window door sign outdoor outside indoor home house
    people man men woman women girl boy teen teenager world life
"""
PLACES = """
    africa america asia europe argentina australia austria belgium brasil brazil canada chile china
    denmark deutschland egypt england espana finland france germany greece holland iceland india
    indonesia iran ireland israel italia italy japan korea malaysia mexico morocco netherlands
    newzealand norway peru philippines poland portugal russia scotland singapore spain sweden
    switzerland taiwan thailand turkey uk unitedkingdom unitedstates usa vietnam wales alaska
    arizona california colorado florida hawaii newjersey ontario oregon texas washington amsterdam
    bangkok barcelona beijing berlin boston brooklyn brussels chicago delhi dubai dublin hongkong
    istanbul lasvegas lisbon london losangeles madrid manhattan melbourne milan moscow mumbai
    newyork newyorkcity nyc paris prague rome sanfrancisco seattle shanghai sydney tokyo toronto
    vancouver venice vienna
"""

_ENGLISH = (_TECHNIQUE, _APPEARANCE, _RECEPTION, _TIME, _SETTING, *ENGLISH_STOP_WORDS)
#: The stop terms that show a text to be English, which the names of cameras and places do not.
ENGLISH_TERMS = frozenset(fold(word) for words in _ENGLISH for word in words.split())
STOP_TERMS = ENGLISH_TERMS | frozenset(map(fold, [*GEAR.split(), *PLACES.split()]))

_CODE = re.compile(r"\d|^[a-z]$")


def is_noise(term: str) -> bool:
    """Besides the lists: years, camera models and focal lengths (`2008`, `d90`, `50mm`)."""
    return term in STOP_TERMS or bool(_CODE.search(term))
