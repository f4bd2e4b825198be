package function

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	// Sums and products are rounded to maxPrecision digits, as in Cassandra.
	maxPrecision = 10000
	// A quotient has at least minPrecision digits, and at most maxQuotientScale after the point.
	minPrecision     = 32
	maxQuotientScale = 1000
	// maxShift bounds the zeros that are written out to align two numbers. A few bytes can hold an exponent of billions.
	maxShift = 100000
)

var (
	errBigDivideByZero = errors.New("BigInteger divide by zero")
	errExponentRange   = errors.New("the exponent is out of range")
)

// decimal is unscaled × 10^-scale. Its operations give the digits and the scale
// that Java's BigDecimal gives, over the whole range of exponents. It is immutable.
type decimal struct {
	unscaled *big.Int
	scale    int64
}

type rounding uint8

const (
	towardZero rounding = iota
	halfUp
	halfEven
)

func decimalOf(n int64) decimal { return decimal{big.NewInt(n), 0} }

func decodeDecimal(value []byte) decimal {
	unscaled, scale := cql.DecodeDecimal(value)
	return decimal{unscaled, int64(scale)}
}

func (d decimal) encode() ([]byte, error) {
	if d.scale < math.MinInt32 || d.scale > math.MaxInt32 {
		return nil, errExponentRange
	}
	return cql.EncodeDecimal(d.unscaled, int32(d.scale)), nil
}

func (d decimal) isZero() bool { return d.unscaled.Sign() == 0 }

func (d decimal) precision() int64 { return int64(len(strings.TrimPrefix(d.unscaled.String(), "-"))) }

// magnitude returns how many digits stand before the point. It is negative for zeros after it.
func (d decimal) magnitude() int64 { return d.precision() - d.scale }

// shifted returns n × 10^places.
func shifted(n *big.Int, places int64) *big.Int {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(places), nil)
	return power.Mul(power, n)
}

func roundedQuotient(a, b *big.Int, mode rounding) *big.Int {
	quotient, rest := new(big.Int).QuoRem(a, b, new(big.Int))
	half := rest.Lsh(rest, 1).CmpAbs(b)
	if mode != towardZero && (half > 0 || half == 0 && (mode == halfUp || quotient.Bit(0) == 1)) {
		quotient.Add(quotient, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return quotient
}

// dropDigits removes the last digits of d.
func (d decimal) dropDigits(count int64, mode rounding) decimal {
	return decimal{roundedQuotient(d.unscaled, shifted(big.NewInt(1), count), mode), d.scale - count}
}

func (d decimal) limitPrecision() decimal {
	// A digit takes more than three bits, which spares most numbers from being counted.
	for d.unscaled.BitLen() > 3*maxPrecision {
		excess := d.precision() - maxPrecision
		if excess <= 0 {
			break
		}
		d = d.dropDigits(excess, halfUp)
	}
	return d
}

// stripZeros removes trailing zeros while the scale stays at least minScale.
func (d decimal) stripZeros(minScale int64) decimal {
	digits := d.unscaled.String()
	zeros := int64(len(digits) - len(strings.TrimRight(digits, "0")))
	return d.dropDigits(min(zeros, d.scale-minScale), towardZero)
}

func (d decimal) negate() decimal { return decimal{new(big.Int).Neg(d.unscaled), d.scale} }

func (d decimal) add(e decimal) decimal {
	if d.scale > e.scale {
		d, e = e, d
	}
	if d.isZero() {
		return e.limitPrecision()
	}
	const reach = maxPrecision + 2
	if gap := e.scale - d.scale; gap > reach && gap > reach+e.precision() {
		// All of e is rounded away, so only its sign counts.
		e = decimal{big.NewInt(int64(e.unscaled.Sign())), d.scale + reach}
	}
	sum := shifted(d.unscaled, e.scale-d.scale)
	return decimal{sum.Add(sum, e.unscaled), e.scale}.limitPrecision()
}

func (d decimal) multiply(e decimal) decimal {
	return decimal{new(big.Int).Mul(d.unscaled, e.unscaled), d.scale + e.scale}
}

// divideAt returns d / e with the given scale.
func (d decimal) divideAt(e decimal, scale int64, mode rounding) (decimal, error) {
	switch shift := scale - d.scale + e.scale; {
	case e.isZero():
		return decimal{}, errBigDivideByZero
	case d.isZero() || shift < 0 && -shift > d.precision():
		return decimal{new(big.Int), scale}, nil
	case shift > maxShift:
		return decimal{}, errExponentRange
	case shift < 0:
		return decimal{roundedQuotient(d.unscaled, shifted(e.unscaled, -shift), mode), scale}, nil
	default:
		return decimal{roundedQuotient(shifted(d.unscaled, shift), e.unscaled, mode), scale}, nil
	}
}

func (d decimal) divide(e decimal) (decimal, error) {
	scale := max(minPrecision-(d.magnitude()-e.magnitude()), d.scale, e.scale, minPrecision)
	quotient, err := d.divideAt(e, min(scale, maxQuotientScale), halfUp)
	if err != nil || quotient.isZero() {
		return decimalOf(0), err
	}
	return quotient.stripZeros(math.MinInt32), nil
}

func (d decimal) remainder(e decimal) (decimal, error) {
	if e.isZero() {
		return decimal{}, errors.New("Division by zero")
	}
	quotient, err := d.divideAt(e, 0, towardZero)
	if err != nil || quotient.isZero() {
		return d, err
	}
	if d.scale < e.scale {
		quotient = quotient.stripZeros(d.scale - e.scale)
	}
	whole := quotient.multiply(e)
	scale := max(d.scale, whole.scale)
	rest := shifted(d.unscaled, scale-d.scale)
	return decimal{rest.Sub(rest, shifted(whole.unscaled, scale-whole.scale)), scale}, nil
}

// integer rounds d to a whole number.
func (d decimal) integer(mode rounding) (decimal, error) { return d.divideAt(decimalOf(1), 0, mode) }

// lowBits returns the last 64 bits of d's whole part.
func (d decimal) lowBits() int64 {
	if d.scale <= -64 {
		// So high a power of ten is a multiple of 2^64.
		return 0
	}
	// Only a higher one could make it fail.
	whole, _ := d.integer(towardZero)
	return int64(new(big.Int).And(whole.unscaled, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
}

// float returns the nearest float of 32 or 64 bits.
func (d decimal) float(bits int) float64 {
	// The only possible error is of range, and comes with the right infinity.
	x, _ := strconv.ParseFloat(d.unscaled.String()+"e"+strconv.FormatInt(-d.scale, 10), bits)
	return x
}
