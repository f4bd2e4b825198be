// Package limits checks docs/limits.md over the wire: that what is just within a
// limit is served, that what is just past it is refused, and that small requests
// which stand for vast ones are refused too. Its fuzz targets run whole requests.
package limits
