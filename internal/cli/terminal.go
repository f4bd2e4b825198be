package cli

import (
	"os"

	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	_, is := terminalWidth(stream)
	return is
}

// terminalWidth returns 0 for a terminal that does not tell its size.
func terminalWidth(stream any) (width int, onTerminal bool) {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	width, _, _ = term.GetSize(int(file.Fd()))
	return width, true
}

func takesColour(stream any) bool {
	return isTerminal(stream) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
