package cql

import (
	"encoding/hex"
	"strings"

	"github.com/google/uuid"
)

// LiteralKind is the lexical form of a constant.
type LiteralKind uint8

// The forms of a constant. NaN and Infinity are floats.
const (
	NullLiteral LiteralKind = iota
	StringLiteral
	IntegerLiteral
	FloatLiteral
	BooleanLiteral
	UUIDLiteral
	HexLiteral
	DurationLiteral
)

var literalNames = [...]string{"NULL", "STRING", "INTEGER", "FLOAT", "BOOLEAN", "UUID", "HEX", "DURATION"}

// String returns the name that Cassandra's errors give the form.
func (k LiteralKind) String() string { return literalNames[k] }

// AcceptsLiteral reports whether a constant of that form suits t. Null suits every type.
func (t *Type) AcceptsLiteral(kind LiteralKind) bool {
	if kind == NullLiteral {
		return true
	}
	switch t.Kind {
	case KindASCII, KindText, KindInet:
		return kind == StringLiteral
	case KindDate, KindTime, KindTimestamp:
		return kind == StringLiteral || kind == IntegerLiteral
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindCounter, KindVarint:
		return kind == IntegerLiteral
	case KindFloat, KindDouble, KindDecimal:
		return kind == IntegerLiteral || kind == FloatLiteral
	case KindBoolean:
		return kind == BooleanLiteral
	case KindUUID, KindTimeUUID:
		return kind == UUIDLiteral
	case KindBlob:
		return kind == HexLiteral
	case KindDuration:
		return kind == DurationLiteral
	}
	return false
}

// ParseLiteral returns the value of a constant. Its text is as written, with any
// sign or 0x, but without a string's quotes and escapes.
func (t *Type) ParseLiteral(kind LiteralKind, text string) ([]byte, error) {
	switch {
	case kind == NullLiteral:
		return nil, nil
	case !t.AcceptsLiteral(kind):
		return nil, Invalidf("Invalid %s constant (%s) for type %s", kind, text, t)
	}
	return t.parseText(text)
}

// ParseTuple reads a tuple of native values from a string such as '1:a'. In it @ is null, and a backslash escapes : and @.
func (t *Type) ParseTuple(text string) ([]byte, error) {
	var texts []string
	start := 0
	for i := range len(text) {
		if text[i] == ':' && (i == 0 || text[i-1] != '\\') {
			texts, start = append(texts, text[start:i]), i+1
		}
	}
	if texts = append(texts, text[start:]); len(texts) > len(t.Params) {
		return nil, Invalidf("Invalid tuple literal: too many elements. Type %s expects %d but got %d", t, len(t.Params), len(texts))
	}
	fields, unescape := make([][]byte, len(texts)), strings.NewReplacer(`\:`, ":", `\@`, "@")
	for i, field := range texts {
		if field == "@" {
			continue
		}
		if !t.Params[i].IsNative() {
			return nil, Unsupported("a string as the value of " + t.String() + "; write it as (a, b)")
		}
		var err error
		if fields[i], err = t.Params[i].parseText(unescape.Replace(field)); err != nil {
			return nil, err
		}
	}
	return t.Join(fields), nil
}

// parseText reads a native value from the text of a constant or of a JSON string.
func (t *Type) parseText(text string) ([]byte, error) {
	// No text is the empty value, where there is one; but it is false, and no varint at all.
	if text == "" && t != Boolean && t != Varint && t.validateNative(nil) == nil {
		return []byte{}, nil
	}
	value, err := t.parseUnchecked(text)
	if err != nil {
		return nil, err
	}
	return t.Canonical(value)
}

func (t *Type) parseUnchecked(text string) ([]byte, error) {
	switch t.Kind {
	case KindASCII:
		if ASCII.validateNative([]byte(text)) != nil {
			return nil, Invalidf("Invalid ASCII character in string literal: %s", QuoteString(text))
		}
	case KindBlob:
		return parseBlob(text)
	case KindBoolean:
		return parseBoolean(text)
	case KindTinyint:
		return parseInt(text, 1, "byte")
	case KindSmallint:
		return parseInt(text, 2, "short")
	case KindInt:
		return parseInt(text, 4, "int")
	case KindBigint, KindCounter:
		return parseInt(text, 8, "long")
	case KindVarint:
		return parseVarint(text)
	case KindDecimal:
		return parseDecimal(text)
	case KindFloat, KindDouble:
		return t.parseFloat(text)
	case KindDate:
		return parseDate(text)
	case KindTime:
		return parseTime(text)
	case KindTimestamp:
		return parseTimestamp(text)
	case KindDuration:
		return parseDuration(text)
	case KindInet:
		return parseInet(text)
	case KindUUID, KindTimeUUID:
		return t.parseUUID(text)
	}
	return []byte(text), nil
}

func parseBlob(text string) ([]byte, error) {
	digits := strings.TrimPrefix(strings.ToLower(text), "0x")
	value, err := hex.AppendDecode([]byte{}, []byte(digits))
	if err != nil {
		return nil, Invalidf("cannot parse '%s' as hex bytes", digits)
	}
	return value, nil
}

func parseBoolean(text string) ([]byte, error) {
	switch strings.ToLower(text) {
	case "true":
		return EncodeBool(true), nil
	case "false", "":
		return EncodeBool(false), nil
	}
	return nil, Invalidf("Unable to make boolean from '%s'", text)
}

func (t *Type) parseUUID(text string) ([]byte, error) {
	// The library also reads forms that CQL lacks, all of other lengths.
	const textSize = 36
	id, err := uuid.Parse(text)
	switch {
	case err != nil || len(text) != textSize:
		return nil, Invalidf("Unable to make UUID from '%s'", text)
	case t.Kind == KindTimeUUID && id.Version() != 1:
		return nil, Invalidf("TimeUUID supports only version 1 UUIDs")
	}
	return id[:], nil
}
