package peer.nexmark;

/** One Nexmark event, with exactly one of its three parts set. benches/README.md defines the stream. */
public final class Event {
    private static final String[] STATES = {"AZ", "CA", "ID", "OR", "WA", "WY"};
    private static final long FIRST_ID = 1000;

    public long time;
    public Person person;
    public Auction auction;
    public Bid bid;

    public static final class Person {
        public long id;
        public String name;
        public String city;
        public String state;
    }

    public static final class Auction {
        public long id;
        public long seller;
        public long category;
        public long reserve;
    }

    public static final class Bid {
        public long auction;
        public long bidder;
        public long price;
    }

    static Event number(long n) {
        Event event = new Event();
        event.time = 1_700_000_000_000L + n / 10;
        long round = n / 50;
        long place = n % 50;
        if (place == 0) {
            Person person = event.person = new Person();
            person.id = FIRST_ID + round;
            person.name = "person-" + person.id;
            person.city = "city-" + random(n, 0) % 100;
            person.state = STATES[random(n, 1) % 6];
        } else if (place <= 3) {
            Auction auction = event.auction = new Auction();
            auction.id = FIRST_ID + 3 * round + place - 1;
            auction.seller = pick(n, 0, round, 4, 1000);
            auction.category = 10 + random(n, 2) % 5;
            auction.reserve = 100 + random(n, 3) % 1_000_000;
        } else {
            Bid bid = event.bid = new Bid();
            bid.auction = pick(n, 0, 3 * round + 2, 2, 100);
            bid.bidder = pick(n, 2, round, 4, 1000);
            bid.price = 100 + random(n, 4) % 1_000_000;
        }
        return event;
    }

    /** The hot id of the moment or, once in `odds`, any of the newest `active` ids. */
    private static long pick(long n, int draw, long newest, int odds, int active) {
        if (random(n, draw) % odds != 0) {
            return FIRST_ID + newest / 100 * 100;
        }
        return FIRST_ID + newest - random(n, draw + 1) % (int) Math.min(active, newest + 1);
    }

    /** The top 31 bits of SplitMix64. */
    private static int random(long n, int draw) {
        long z = (8 * n + draw + 1) * 0x9E3779B97F4A7C15L;
        z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
        z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
        return (int) (z >>> 33);
    }
}
