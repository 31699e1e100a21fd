package peer;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectReader;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectWriter;

/** Turns orders into invoices, from JSON files to JSON files, with the Jackson that Flink's JSON format uses. */
public final class Orders {
    public static final class Order {
        public long id;
        public long time;
        public String customer;
        public String product;
        public long quantity;
        public long cents;
        public boolean paid;
        public String note;
    }

    public static final class Invoice {
        public long order;
        public long time;
        public String customer;
        public String product;
        public long total;
        public String note;
    }

    private static final ObjectReader READER = new ObjectMapper().readerFor(Order.class);
    private static final ObjectWriter WRITER = new ObjectMapper().writerFor(Invoice.class);

    public static void main(String[] args) {
        Peer peer = new Peer(args);
        var invoices = peer.readLines(line -> READER.<Order>readValue(line), Types.POJO(Order.class))
                .filter(order -> order.paid)
                .map(Orders::invoice, Types.POJO(Invoice.class));
        peer.write(invoices, (invoice, out) -> {
            out.write(WRITER.writeValueAsBytes(invoice));
            out.write('\n');
        });
        peer.run();
    }

    private static Invoice invoice(Order order) {
        Invoice invoice = new Invoice();
        invoice.order = order.id;
        invoice.time = order.time;
        invoice.customer = order.customer;
        invoice.product = order.product;
        invoice.total = order.quantity * order.cents;
        invoice.note = order.note;
        return invoice;
    }
}
