package function

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

var decimals = rapid.Custom(func(t *rapid.T) decimal {
	return decimal{big.NewInt(rapid.Int64().Draw(t, "unscaled")), rapid.Int64Range(-40, 40).Draw(t, "scale")}
})

func (d decimal) rat() *big.Rat {
	return new(big.Rat).SetFrac(shifted(d.unscaled, max(-d.scale, 0)), shifted(big.NewInt(1), max(d.scale, 0)))
}

func TestDecimalsAgreeWithFractions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := decimals.Draw(t, "a"), decimals.Filter(func(d decimal) bool { return !d.isZero() }).Draw(t, "b")
		if got, want := a.add(b).rat(), new(big.Rat).Add(a.rat(), b.rat()); got.Cmp(want) != 0 {
			t.Errorf("sum is %s, want %s", got, want)
		}
		exact := new(big.Rat).Quo(a.rat(), b.rat())
		whole := new(big.Rat).SetInt(new(big.Int).Quo(exact.Num(), exact.Denom()))
		want := new(big.Rat).Sub(a.rat(), whole.Mul(whole, b.rat()))
		if got, err := a.remainder(b); err != nil || got.rat().Cmp(want) != 0 {
			t.Errorf("remainder is %v, %v; want %s", got, err, want)
		}
		// FloatString also rounds a half away from zero.
		want.SetString(exact.FloatString(5))
		if got, err := a.divideAt(b, 5, halfUp); err != nil || got.rat().Cmp(want) != 0 {
			t.Errorf("quotient is %v, %v; want %s", got, err, want)
		}
	})
}

func TestFarApartDecimalsAddWithoutAligning(t *testing.T) {
	const exponent = 2_000_000_000
	for _, small := range []int64{-1, 0, 1} {
		sum := decimal{big.NewInt(1), -exponent}.add(decimalOf(small))
		if sum.unscaled.Cmp(shifted(big.NewInt(1), maxPrecision-1)) != 0 || sum.scale != maxPrecision-1-exponent {
			t.Errorf("adding %d gave %d digits at scale %d", small, sum.precision(), sum.scale)
		}
	}
}
