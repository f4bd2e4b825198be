import java.io.IOException;
import java.net.InetSocketAddress;

/** An in-memory Sibyl server on a free port, in a process of its own. */
record Sibyl(Process process, InetSocketAddress address) implements AutoCloseable {
  private static final String READY = "Sibyl is ready for CQL clients on ";

  /** Returns once the server has applied {@code init}, a CQL file or folder, and takes clients. */
  static Sibyl start(String init) throws IOException {
    var binary = System.getenv().getOrDefault("SIBYL_BINARY", "sibyl");
    var process =
        new ProcessBuilder(binary, "serve", "--in-memory", "--port", "0", "--init", init)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    var line = process.inputReader().readLine();
    if (line == null || !line.startsWith(READY)) {
      process.destroy();
      throw new IOException("Sibyl did not start; its standard error says why");
    }
    var hostAndPort = line.substring(READY.length()).split(":");
    return new Sibyl(process, new InetSocketAddress(hostAndPort[0], Integer.parseInt(hostAndPort[1])));
  }

  @Override
  public void close() {
    process.destroy();
    process.onExit().join();
  }
}
