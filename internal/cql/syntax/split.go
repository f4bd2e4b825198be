package syntax

// Split returns the statements of a script, without the semicolons and comments
// between them. A batch is one statement. Split does not parse, so a statement
// that is broken ends at its semicolon like any other.
func Split(script string) []Span {
	var spans []Span
	for t := scan(script, 0); !t.endsScript(); {
		if t.is(";") {
			t = scan(script, t.End)
			continue
		}
		span := Span{t.Start, statementEnd(script, t)}
		spans = append(spans, span)
		t = scan(script, span.End)
	}
	return spans
}

func (t *token) endsScript() bool { return t.kind == endToken || t.kind == openCommentToken }

// statementEnd returns where the last token ends of the statement that starts with first.
func statementEnd(script string, first token) int {
	end, inBatch := first.End, first.is("BEGIN")
	for t := scan(script, end); !t.endsScript(); t = scan(script, t.End) {
		if !t.is(";") {
			end, inBatch = t.End, inBatch && !t.is("APPLY")
			continue
		}
		if !inBatch {
			break
		}
		// A batch that lacks APPLY BATCH ends before the first statement that cannot be in one.
		next := scan(script, t.End)
		if next.isAny("BEGIN", "SELECT", "USE", "CREATE", "ALTER", "DROP", "TRUNCATE", "DESCRIBE", "DESC", "CALL",
			"GRANT", "REVOKE", "LIST") {
			break
		}
	}
	return end
}
