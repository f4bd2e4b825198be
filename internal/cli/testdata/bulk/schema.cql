CREATE TYPE place (street text, "Zip Code" int, tags frozen<set<text>>);
CREATE TABLE every (
  k text, "K 2" frozen<tuple<int, text>>, c int, s text static, sl list<int> static,
  a ascii, bi bigint, bl blob, bo boolean, da date, de decimal, db double, du duration, f float, ip inet, i int,
  si smallint, tx text, ti time, ts timestamp, tu timeuuid, ty tinyint, u uuid, vi varint, "=sum" int,
  l list<text>, st set<double>, m map<text, decimal>, fl frozen<list<int>>, tp tuple<int, text, frozen<list<float>>>,
  p place, fp frozen<place>, deep map<frozen<map<timestamp, text>>, frozen<list<frozen<place>>>>, v vector<float, 3>, vt vector<text, 2>,
  PRIMARY KEY ((k, "K 2"), c)
) WITH CLUSTERING ORDER BY (c DESC) AND default_time_to_live = 900000;
CREATE TABLE tally (k int, c int, s counter static, a counter, b counter, PRIMARY KEY (k, c));
CREATE TABLE keys (k frozen<tuple<int, int>> PRIMARY KEY);
