package function

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"errors"
	"hash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sibyldb/sibyl/internal/cql"
)

func (l *library) addMasks() {
	l.templates["mask_null"] = mask("any", 1, 1, func(t *cql.Type, _ int) *Function {
		return unary(t, t, func([]byte) []byte { return nil })
	})
	l.templates["mask_default"] = mask("any", 1, 1, func(t *cql.Type, _ int) *Function {
		return scalar(t, func([][]byte) ([]byte, error) { return maskedValue(t) }, t)
	})
	l.templates["mask_replace"] = maskReplace
	l.templates["mask_hash"] = mask("any, [text]", 1, 2, func(t *cql.Type, count int) *Function {
		return scalar(cql.Blob, maskHash, []*cql.Type{t, cql.Text}[:count]...)
	})
	l.templates["mask_inner"] = maskPart(true)
	l.templates["mask_outer"] = maskPart(false)
}

// mask returns the template for a function that masks a value of any type.
func mask(params string, least, most int, build func(t *cql.Type, count int) *Function) template {
	return func(call *Call) (*Function, error) {
		t, err := call.subject(params, least, most, nil)
		if err != nil {
			return nil, err
		}
		return build(t, len(call.Args)).takingNull(), nil
	}
}

func maskReplace(call *Call) (*Function, error) {
	t, err := call.subject("any, same", 2, 2, call.Receiver)
	if err != nil {
		return nil, err
	}
	return scalar(t, func(args [][]byte) ([]byte, error) { return args[1], nil }, t, t).takingNull(), nil
}

// maskedValue returns the fixed value that stands in for any other of its type.
func maskedValue(t *cql.Type) ([]byte, error) {
	switch t.Kind {
	case cql.KindASCII, cql.KindText:
		return []byte("****"), nil
	case cql.KindBlob:
		return []byte{}, nil
	case cql.KindBoolean, cql.KindVarint:
		return []byte{0}, nil
	case cql.KindDate:
		return fromMillis(t, 0), nil
	case cql.KindDecimal:
		return decimalOf(0).encode()
	case cql.KindDuration:
		return cql.Interval{}.Encode(), nil
	case cql.KindInet:
		return make([]byte, 4), nil
	case cql.KindTime, cql.KindTimestamp:
		return cql.EncodeInt64(0), nil
	case cql.KindTimeUUID:
		return cql.MinTimeUUID(0), nil
	case cql.KindUUID:
		return make([]byte, 16), nil
	case cql.KindList, cql.KindSet, cql.KindMap:
		return t.Join(nil), nil
	case cql.KindTuple, cql.KindUDT, cql.KindVector:
		return maskedParts(t)
	}
	return encodeInteger(t, 0), nil
}

func maskedParts(t *cql.Type) ([]byte, error) {
	// A short type can describe a vast value. Each part takes about partOverhead bytes of memory besides its own.
	const maxSize, partOverhead = 1 << 20, 24
	repeats := max(t.Dimension, 1)
	parts, size := make([][]byte, len(t.Params)), 0
	for i, param := range t.Params {
		var err error
		if parts[i], err = maskedValue(param); err != nil {
			return nil, err
		}
		if size += len(parts[i]) + partOverhead; size > maxSize/repeats {
			return nil, errors.New("the default value of the type is too large")
		}
	}
	return t.Join(slices.Repeat(parts, repeats)), nil
}

func maskHash(args [][]byte) ([]byte, error) {
	algorithm := "SHA-256"
	if len(args) > 1 && args[1] != nil {
		algorithm = string(args[1])
	}
	digest := newDigest(algorithm)
	if digest == nil {
		return nil, cql.Invalidf("Hash algorithm not found: %s", algorithm)
	}
	if args[0] == nil {
		return nil, nil
	}
	digest.Write(args[0])
	return digest.Sum(nil), nil
}

// newDigest returns the hash that Java knows by a name, or nil.
func newDigest(algorithm string) hash.Hash {
	switch strings.ToUpper(algorithm) {
	case "MD5":
		return md5.New()
	case "SHA", "SHA1", "SHA-1":
		return sha1.New()
	case "SHA224", "SHA-224":
		return sha256.New224()
	case "SHA256", "SHA-256":
		return sha256.New()
	case "SHA384", "SHA-384":
		return sha512.New384()
	case "SHA512", "SHA-512":
		return sha512.New()
	case "SHA-512/224":
		return sha512.New512_224()
	case "SHA-512/256":
		return sha512.New512_256()
	case "SHA3-224":
		return sha3.New224()
	case "SHA3-256":
		return sha3.New256()
	case "SHA3-384":
		return sha3.New384()
	case "SHA3-512":
		return sha3.New512()
	}
	return nil
}

// maskPart returns the template for mask_inner or mask_outer(text, begin, end, [padding]).
func maskPart(inner bool) template {
	return func(call *Call) (*Function, error) {
		t, err := call.subject("[text|varchar|ascii], int, int, [text]", 3, 4, cql.Text)
		if err != nil {
			return nil, err
		}
		if t != cql.Text && t != cql.ASCII {
			return nil, call.wrongArgument(call.Args[0], "an argument of type [text|varchar|ascii]")
		}
		name := call.Name
		run := func(args [][]byte) ([]byte, error) {
			padding := []byte("*")
			if len(args) > 3 && args[3] != nil {
				padding = args[3]
			}
			if count := utf8.RuneCount(padding); count != 1 {
				return nil, cql.Invalidf("The padding argument for function %s.%s should be single-character, but '%s' has %d characters.", Keyspace, name, padding, count)
			}
			if t == cql.ASCII && len(padding) > 1 {
				padding = []byte("?")
			}
			return pad(args[0], cql.DecodeInt(args[1]), cql.DecodeInt(args[2]), padding, inner), nil
		}
		return scalar(t, run, []*cql.Type{t, cql.Int, cql.Int, cql.Text}[:len(call.Args)]...).takingNull(), nil
	}
}

// pad replaces the characters between the first begin and the last end, or else those outside.
func pad(text []byte, begin, end int64, padding []byte, inner bool) []byte {
	if len(text) == 0 {
		return text
	}
	characters := []rune(string(text))
	masked := make([]byte, 0, len(text))
	for i, character := range characters {
		if between := int64(i) >= begin && int64(i) < int64(len(characters))-end; between == inner {
			masked = append(masked, padding...)
		} else {
			masked = utf8.AppendRune(masked, character)
		}
	}
	return masked
}
