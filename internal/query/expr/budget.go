package expr

import "github.com/sibyldb/sibyl/internal/cql"

// A few characters can stand for much: a name for a vast type, or a call for a long constant. So binding
// counts the bytes that it makes beyond those of the statement, and stops at maxExpansion.
const (
	maxExpansion = 64 << 20
	// resolutionBytes is counted for each choice of an overload, and partBytes for each part of a literal that is not constant.
	resolutionBytes = 256
	partBytes       = 16
)

var errExpansion = cql.Invalidf("The statement is too complex: its constants, calls and types come to more than %d MiB; split it", maxExpansion>>20)

// Spend counts bytes that binding has made, and fails once there are too many.
func (b *Binder) Spend(size int) error {
	if b.spent += size; b.spent > maxExpansion {
		return errExpansion
	}
	return nil
}

// SpendOnColumn counts what a client is told of a column or a marker.
func (b *Binder) SpendOnColumn(name string, t *cql.Type) error {
	return b.Spend(len(name) + t.DescribedSize(maxExpansion-b.spent))
}

// fold replaces e by its value when all its inputs are constants. The next Spend fails if that value was too much.
func (b *Binder) fold(e Expr, inputs ...Expr) (Expr, error) {
	given := 0
	for _, input := range inputs {
		value, ok := Constant(input)
		if !ok {
			b.spent += partBytes * len(inputs)
			return e, nil
		}
		given += len(value)
	}
	value, err := e.Eval(&Env{})
	if err != nil {
		return nil, err
	}
	b.spent += max(len(value)-given, 0)
	return &constant{typed{e.Type()}, value}, nil
}
