import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.cql.BoundStatement;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.Row;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Scanner;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.LongFunction;

/** Sends inserts or point reads through the Java driver. ../driver.go says how bench talks to it. */
class Driver {
  private static final int PAYLOAD_SIZE = 184;

  public static void main(String[] args) throws InterruptedException {
    var address = new InetSocketAddress(args[1], Integer.parseInt(args[2]));
    try (var session = CqlSession.builder().addContactPoint(address).withLocalDatacenter("datacenter1").build()) {
      var operation = args[0].equals("insert") ? inserts(session, args[3]) : reads(session, args[3], Long.parseLong(args[4]));
      System.out.println("ready");
      for (var plans = new Scanner(System.in); plans.hasNext(); ) {
        System.out.println(run(operation, plans.nextLong(), plans.nextLong(), plans.nextInt(), plans.nextLong()));
      }
    }
  }

  private static long run(LongFunction<CompletionStage<?>> operation, long first, long count, int concurrency, long milliseconds)
      throws InterruptedException {
    long deadline = System.nanoTime() + milliseconds * 1_000_000;
    var slots = new Semaphore(concurrency);
    long sent = 0;
    do {
      slots.acquire();
      operation.apply(first + sent).whenComplete((result, error) -> {
        if (error != null) {
          error.printStackTrace();
          System.exit(1);
        }
        slots.release();
      });
    } while (++sent < count && System.nanoTime() - deadline < 0);
    slots.acquire(concurrency);
    return sent;
  }

  private static BoundStatement bind(PreparedStatement statement, Object... values) {
    return statement.bind(values).setConsistencyLevel(ConsistencyLevel.QUORUM).setTimeout(Duration.ofMinutes(1));
  }

  private static LongFunction<CompletionStage<?>> inserts(CqlSession session, String table) {
    var insert = session.prepare("INSERT INTO " + table + " (id, version, payload) VALUES (?, ?, ?)");
    return id -> {
      var payload = new byte[PAYLOAD_SIZE];
      ThreadLocalRandom.current().nextBytes(payload);
      return session.executeAsync(bind(insert, id, id + 1, ByteBuffer.wrap(payload)));
    };
  }

  private static LongFunction<CompletionStage<?>> reads(CqlSession session, String table, long rows) {
    var select = session.prepare("SELECT version, payload FROM " + table + " WHERE id = ?");
    return unused -> {
      long id = ThreadLocalRandom.current().nextLong(rows);
      return session.executeAsync(bind(select, id)).thenAccept(result -> {
        Row row = result.one();
        if (row == null || row.getLong(0) != id + 1 || row.getByteBuffer(1).remaining() != PAYLOAD_SIZE) {
          throw new IllegalStateException("item " + id + " is not as it was written");
        }
      });
    };
  }
}
