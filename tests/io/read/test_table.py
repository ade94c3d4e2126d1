"""The cleaning of the text in cells."""

from helpers import read


def test_hard_spaces_and_split_accents_make_no_second_station(write):
    text = "time,station,x\n2024-01-01,Süd Tor,1\n2024-01-02,Su\u0308d\xa0Tor,2\n"
    assert read(write(text)).stations == ("Süd Tor",)
