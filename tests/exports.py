"""Writers of each agency's format, from a series of values. NaN is a missing reading."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Format:
    """How to write one agency's file, and what reading it back must give.

    `line` gets a row's time and its value as text, which is `missing` where there is none.
    """

    file: str
    header: str
    line: Callable[[pd.Timestamp, str], str]
    station: str
    variable: str
    unit: str = ""
    missing: str = ""
    zone: str | None = None
    freq: str = "h"
    position: tuple[float, float] | None = None
    footer: str = ""

    def times(self, count, start="2024-03-01"):
        return pd.date_range(start, periods=count, freq=self.freq, tz=self.zone)

    def text(self, values, start="2024-03-01"):
        cells = [self.missing if np.isnan(value) else repr(float(value)) for value in values]
        rows = map(self.line, self.times(len(values), start), cells)
        return "\n".join([self.header, *rows]) + "\n" + self.footer


def hour_ending(time):
    """Write a date and an hour that runs from 01 to 24."""
    day = time - pd.Timedelta(hours=1)
    return f"{day:%d/%m/%Y},{day.hour + 1:02}:00:00"


AQS = "State Code,County Code,Site Num,POC,Latitude,Longitude,Parameter Name,Units of Measure"
EEA = (
    "AirQualityStationEoICode,SamplingPoint,AirPollutant,AveragingTime,Concentration,"
    "UnitOfMeasurement,DatetimeBegin,DatetimeEnd,Validity,Verification"
)
SMHI = """Stationsnamn;Stationsnummer;Mäthöjd (meter över marken)
Ort;01234;2.0

Parameternamn;Beskrivning;Enhet
Vindhastighet;medelvärde 10 min;meter per sekund

Tidsperiod (fr.o.m);Tidsperiod (t.o.m);Höjd (meter över havet);Latitud;Longitud
2040-01-01 00:00:00;2050-01-01 00:00:00;9.0;61.0;16.0
1990-01-01 00:00:00;2039-12-31 23:59:59;7.0;60.5;15.5

"""
USGS = """# Data provided for site 00112233
#    TS   parameter     Description
#    4711       00065     Gage height, feet
agency_cd\tsite_no\tdatetime\ttz_cd\t4711_00065\t4711_00065_cd
5s\t15s\t20d\t6s\t14n\t10s"""

FORMATS = {
    "coops": Format(
        "CO-OPS__1234567__wl.csv",
        "Date Time, Water Level, Sigma, I, F, R, T, Quality ",
        lambda t, v: f"{t:%Y-%m-%d %H:%M},{v},0.01,0,0,0,0,v",
        station="1234567",
        variable="Water Level",
        freq="6min",
    ),
    "cpcb": Format(
        "site.csv",
        "CENTRAL POLLUTION CONTROL BOARD,,\nStation,Hill Road,\nFrom Date,To Date,NO2",
        lambda t, v: f"{t:%d-%m-%Y %H:%M},{t + pd.Timedelta(hours=1):%d-%m-%Y %H:%M},{v}",
        station="Hill Road",
        variable="NO2",
        missing="None",
        zone="Asia/Kolkata",
    ),
    "eea": Format(
        "eea.csv",
        EEA,
        lambda t, v: f"XX01A,p,O3,hour,{v or 5},µg/m3,{t:%F %T} +01:00,later,{1 if v else -99},1",
        station="XX01A",
        variable="O3",
        unit="µg/m3",
        zone="+01:00",
    ),
    "epa_aqs": Format(
        "daily.csv",
        f"{AQS},Sample Duration,Date Local,Event Type,Arithmetic Mean,Date of Last Change",
        lambda t, v: f"6,7,8,1,35.5,-119,Ozone,ppm,1 HOUR,{t:%m/%d/%Y},None,{v},2030-01-01",
        station="06-007-0008",
        variable="Ozone",
        unit="ppm",
        freq="D",
        position=(35.5, -119),
    ),
    "epa_aqs hourly": Format(
        "hourly.csv",
        f"{AQS},Date Local,Time Local,Date GMT,Time GMT,Sample Measurement",
        lambda t, v: (
            f"6,7,8,1,35.5,-119,Ozone,ppm,{t - pd.Timedelta(hours=8):%F,%H:%M},{t:%F,%H:%M},{v}"
        ),
        station="06-007-0008",
        variable="Ozone",
        unit="ppm",
        zone="UTC",
        position=(35.5, -119),
    ),
    "epa_daily": Format(
        "download.csv",
        "Date,Source,Site ID,POC,Daily Mean PM10 Concentration,UNITS,DAILY_AQI_VALUE,"
        "DAILY_OBS_COUNT,SITE_LATITUDE,SITE_LONGITUDE",
        lambda t, v: f'"{t:%m/%d/%Y}","AQS","60070008","1","{v}","ug/m3 SC","9","1","35.5","-119"',
        station="060070008",
        variable="Daily Mean PM10 Concentration",
        unit="ug/m3 SC",
        freq="D",
        position=(35.5, -119),
    ),
    "ghcn": Format(
        "order.csv",
        '"STATION","NAME","DATE","TMAX","TMAX_ATTRIBUTES","WT01"',
        lambda t, v: f'"US001","A, B","{t:%F}","{v or 140}",",{"" if v else "X"},7","1"',
        station="US001",
        variable="TMAX",
        freq="D",
    ),
    "ndbc": Format(
        "abcd1h2024.txt",
        "#YY  MM DD hh mm WSPD   PRES\n#yr  mo dy hr mn  m/s    hPa",
        lambda t, v: f"{t:%Y %m %d %H %M}   MM  {v}",
        station="ABCD1",
        variable="PRES",
        unit="hPa",
        missing="9999.0",
        zone="UTC",
        freq="10min",
    ),
    "openaq": Format(
        "measurements.csv",
        "location_id,location_name,parameter,value,unit,datetimeUtc,latitude,longitude",
        lambda t, v: f'42,"Park",no2,{v},"µg/m³","{t:%FT%T}Z",5.5,6.5',
        station="42",
        variable="no2",
        unit="µg/m³",
        missing="-999",
        zone="UTC",
        position=(5.5, 6.5),
    ),
    "prsa": Format(
        "prsa.csv",
        "No,year,month,day,hour,PM2.5,PM10,SO2,NO2,CO,O3,TEMP,PRES,DEWP,RAIN,wd,WSPM,station",
        lambda t, v: f"1,{t.year},{t.month},{t.day},{t.hour},{v}{',NA' * 9},SSW,NA,Temple",
        station="Temple",
        variable="PM2.5",
        unit="ug/m3",
        missing="NA",
    ),
    "purpleair": Format(
        "history.csv",
        "time_stamp,sensor_index,pm2.5_atm",
        lambda t, v: f"{t.timestamp():.0f},77,{v}",
        station="77",
        variable="pm2.5_atm",
        unit="ug/m3",
        missing="null",
        zone="UTC",
    ),
    "purpleair map": Format(
        "School (outside) (47.5 -122.5) Primary 60_minute_average.csv",
        "created_at,entry_id,PM2.5_CF1_ug/m3,",
        lambda t, v: f"{t:%F %T} UTC,3,{v}" + ("," if t.hour == 1 else ""),
        station="School",
        variable="PM2.5_CF1_ug/m3",
        unit="ug/m3",
        zone="UTC",
        position=(47.5, -122.5),
    ),
    "sensor_community": Format(
        "sds011.csv",
        "sensor_id;sensor_type;location;lat;lon;timestamp;P1;durP1",
        lambda t, v: f"9;SDS011;4;48.5;9.5;{t:%FT%T};{v};",
        station="9",
        variable="P1",
        unit="ug/m3",
        missing="unavailable",
        zone="UTC",
        freq="5min",
        position=(48.5, 9.5),
    ),
    "smhi": Format(
        "smhi.csv",
        SMHI + "Datum;Tid (UTC);Vindhastighet;Kvalitet;;Tidsutsnitt:",
        lambda t, v: f"{t:%F;%T};{v};G" + (";;En kommentar" if t.hour == 0 else ""),
        station="01234",
        variable="Vindhastighet",
        unit="meter per sekund",
        zone="UTC",
        position=(60.5, 15.5),
    ),
    "toa5": Format(
        "logger.dat",
        '"TOA5","Mast","CR300"\n"TIMESTAMP","RECORD","T_Avg"\n"TS","RN","Deg C"\n"","","Avg"',
        lambda t, v: f'"{t:%F %T}",0,{v}',
        station="Mast",
        variable="T_Avg",
        unit="Deg C",
        missing='"NAN"',
    ),
    "uci": Format(
        "uci.csv",
        "Date;Time;CO(GT);PT08.S1(CO);;",
        lambda t, v: f"{t:%d/%m/%Y;%H.%M.%S};{v.replace('.', ',')};0,5;;",
        station="station",
        variable="CO(GT)",
        unit="mg/m3",
        missing="-200",
        footer=";;;;;\n",
    ),
    "ukair": Format(
        "selector.csv",
        "Data supplied by UK-air\nSite Name,,Quay,\nLatitude,,51.5,\nLongitude,,-1.5,\n"
        "Date,Time,Ozone,Status",
        lambda t, v: f"{hour_ending(t)},{v},V ugm-3 (UV)",
        station="Quay",
        variable="Ozone",
        unit="ugm-3",
        missing="No data",
        zone="UTC",
        position=(51.5, -1.5),
        footer="\n\nEnd\n",
    ),
    "usgs": Format(
        "gauge.rdb",
        USGS,
        lambda t, v: f"USGS\t00112233\t{t:%F %H:%M}\tMST\t{v}\tA",
        station="00112233",
        variable="Gage height",
        unit="feet",
        missing="Ice",
        zone="-07:00",
        freq="15min",
    ),
    "dwd": Format(
        "produkt_rr_stunde.txt",
        "STATIONS_ID;MESS_DATUM;QN_8;  R1;RS_IND;eor",
        lambda t, v: f"   77;{t:%Y%m%d%H};    3;  {v};   0;eor",
        station="77",
        variable="R1",
        unit="mm",
        missing="-999",
        zone="UTC",
    ),
    "eccc": Format(
        "en_climate_hourly.csv",
        "Longitude (x),Latitude (y),Station Name,Climate ID,Date/Time (LST),Year,Time (LST),"
        "Temp (°C),Temp Flag",
        lambda t, v: f"-70.5,46.5,LAKE A,700,{t:%F %H:%M,%Y,%H:%M},{v},{'' if v else 'M'}",
        station="LAKE A",
        variable="Temp (°C)",
        unit="°C",
        position=(46.5, -70.5),
    ),
    "eea parquet": Format(
        "service.csv",
        "Samplingpoint,Pollutant,Start,Value,Unit,AggType,Validity,Verification",
        lambda t, v: f"XX/P1,8,{t:%F %T},{v or 900},ug.m-3,hour,{1 if v else -1},1",
        station="XX/P1",
        variable="NO2",
        unit="ug.m-3",
        zone="+01:00",
    ),
    "fluxnet": Format(
        "FLX_XX-Oak_FLUXNET2015_HH.csv",
        "TIMESTAMP_START,TIMESTAMP_END,TA_F,TA_F_QC",
        lambda t, v: f"{t:%Y%m%d%H%M},{t:%Y%m%d%H}59,{v or 7},{0 if v else 2}",
        station="XX-Oak",
        variable="TA_F",
        unit="degC",
        freq="30min",
    ),
    "hobo": Format(
        "plot.csv",
        '"Plot Title: a"\n"#","Date Time, GMT-05:00","Temp, °F (LGR S/N: 12, SEN S/N: 12)",'
        '"Stopped (LGR S/N: 12)"',
        lambda t, v: f"1,{t:%Y-%m-%d %I:%M:%S %p},{v},",
        station="12",
        variable="Temp",
        unit="°F",
        zone="-05:00",
    ),
    "influx": Format(
        "query.csv",
        "#datatype,string,long,dateTime:RFC3339,double,string,string,string\n"
        ",result,table,_time,_value,_field,_measurement,room",
        lambda t, v: f",,0,{t:%FT%T}Z,{v},co2,air,hall",
        station="hall",
        variable="co2",
        zone="UTC",
    ),
    "knmi": Format(
        "uurgeg.txt",
        "SOURCE: KNMI\n\n# STN,YYYYMMDD,   HH,    U,   WW",
        lambda t, v: f"  260,{t - pd.Timedelta(hours=1):%Y%m%d},{t.hour or 24:5},  {v},   10",
        station="260",
        variable="U",
        unit="%",
        zone="UTC",
    ),
    "ndbc old": Format(
        "abcd1h2003.txt",
        "YYYY MM DD hh WD WSPD BAR",
        lambda t, v: f"{t:%Y %m %d %H} 999 99.0 {v}",
        station="ABCD1",
        variable="PRES",
        unit="hPa",
        missing="9999.0",
        zone="UTC",
    ),
    "open_meteo": Format(
        "open-meteo.csv",
        "latitude,longitude,elevation,utc_offset_seconds\n50.5,4.5,9.0,3600\n\ntime,rain (mm)",
        lambda t, v: f"{t:%FT%H:%M},{v}",
        station="50.5,4.5",
        variable="rain (mm)",
        unit="mm",
        zone="+01:00",
        position=(50.5, 4.5),
    ),
    "openaq archive": Format(
        "location-9.csv",
        "location_id,sensors_id,location,datetime,lat,lon,parameter,units,value",
        lambda t, v: f"9,90,Park-9,{t.isoformat()},5.5,6.5,o3,ppm,{v}",
        station="9",
        variable="o3",
        unit="ppm",
        zone="-07:00",
        position=(5.5, 6.5),
    ),
    "ukair yearly": Format(
        "QUAY_2024.csv",
        "Data supplied by UK-AIR\n,,Quay,,\nDate,time,PM<sub>10</sub>,status,unit",
        lambda t, v: f"{hour_ending(t)},{v},R,ugm-3 (FIDAS)",
        station="Quay",
        variable="PM10",
        unit="ugm-3",
        zone="UTC",
    ),
    "usgs_api": Format(
        "daily.csv",
        "x,y,monitoring_location_id,parameter_code,statistic_id,time,value,unit_of_measure",
        lambda t, v: f"-77.5,38.5,USGS-00112233,60,3,{t:%F},{v},ft^3/s",
        station="00112233",
        variable="Discharge",
        unit="ft^3/s",
        freq="D",
        position=(38.5, -77.5),
    ),
}
