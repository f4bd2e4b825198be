import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.datastax.oss.driver.api.core.CqlSession;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The tests share a server, since the driver takes two seconds to close. Each has its own cart. */
class CartTest {
  @AutoClose static Sibyl sibyl;
  @AutoClose static CqlSession session;

  @BeforeAll
  static void start() throws IOException {
    sibyl = Sibyl.start("src/test/resources/schema.cql");
    session =
        CqlSession.builder()
            .addContactPoint(sibyl.address())
            .withLocalDatacenter("datacenter1")
            .withKeyspace("shop")
            .build();
  }

  @Test
  void itemsAreSortedByProduct() {
    add("c1", "tea");
    add("c1", "bread");
    var rows = session.execute("SELECT product FROM items_by_cart WHERE cart_id = 'c1'");
    assertEquals(List.of("bread", "tea"), rows.map(row -> row.getString("product")).all());
  }

  @Test
  void aProductIsAddedOnlyOnce() {
    assertTrue(add("c2", "tea"));
    assertFalse(add("c2", "tea"));
  }

  private static boolean add(String cart, String product) {
    var insert = "INSERT INTO items_by_cart (cart_id, product, quantity) VALUES (?, ?, 1) IF NOT EXISTS";
    return session.execute(insert, cart, product).wasApplied();
  }
}
