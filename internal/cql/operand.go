package cql

import "bytes"

// shortOperand is the size up to which a value's ordered form is made again for each comparison, on the stack.
const shortOperand = 32

// Operand is a canonical value that is compared many times. However long it is, a comparison then costs only as much as the shorter value.
type Operand struct {
	Value   []byte
	t       *Type
	ordered []byte
}

// Operand prepares a canonical value for comparisons.
func (t *Type) Operand(value []byte) Operand {
	if len(value) <= shortOperand || t.isByteString() {
		return Operand{Value: value, t: t}
	}
	return Operand{Value: value, t: t, ordered: t.AppendOrdered(nil, value)}
}

// Compare is Type.Compare for two operands of one type.
func (o Operand) Compare(other Operand) int {
	if o.ordered == nil && other.ordered == nil {
		return o.t.Compare(o.Value, other.Value)
	}
	var bufferA, bufferB [64]byte
	return bytes.Compare(o.orderedIn(bufferA[:0]), other.orderedIn(bufferB[:0]))
}

// CompareTo is Compare with a value that is used just once.
func (o Operand) CompareTo(value []byte) int { return o.Compare(Operand{Value: value, t: o.t}) }

func (o Operand) orderedIn(buffer []byte) []byte {
	if o.ordered != nil {
		return o.ordered
	}
	return o.t.AppendOrdered(buffer, o.Value)
}
