package cql

// ReadsValuesOf reports whether Cassandra takes every value of other for a value
// of t, though the two may sort differently.
func (t *Type) ReadsValuesOf(other *Type) bool {
	return (t.Kind == KindBlob || t.IsMultiCell() == other.IsMultiCell()) && t.reads(other)
}

func (t *Type) reads(other *Type) bool {
	switch t.Kind {
	case KindBlob:
		return true
	case KindVarint:
		return other == Varint || other == Int || Bigint.reads(other)
	case KindBigint, KindTimestamp:
		return other == Bigint || other == Timestamp
	case KindDate:
		return other == Date || other == Int
	case KindTime:
		return other == Time || other == Bigint
	case KindUUID:
		return other == UUID || other == TimeUUID
	case KindList, KindTuple:
		return t.extends(other, (*Type).reads)
	case KindMap:
		return other.Kind == KindMap && t.Params[0].sortsLike(other.Params[0]) && t.Params[1].reads(other.Params[1])
	case KindUDT:
		return t.Keyspace == other.Keyspace && t.extends(other, (*Type).sortsLike)
	}
	return t.sortsLike(other)
}

// sortsLike reports whether t reads the values of other and keeps their order.
func (t *Type) sortsLike(other *Type) bool {
	switch t.Kind {
	case KindBlob:
		return other == Blob || Text.sortsLike(other)
	case KindText:
		return other == Text || other == ASCII
	case KindVector:
		return t.Equal(other)
	}
	return t.extends(other, (*Type).sortsLike)
}

// extends reports whether t is of other's kind, with a parameter that suits each of other's.
func (t *Type) extends(other *Type, suits func(t, other *Type) bool) bool {
	if t.Kind != other.Kind || len(t.Params) < len(other.Params) {
		return false
	}
	for i, param := range other.Params {
		if !suits(t.Params[i], param) {
			return false
		}
	}
	return true
}
