import java.io.IOException;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import java.util.function.Predicate;
import java.util.regex.*;

/**
 * What both peers do before their engine sees an event: evaluate each stateless condition once, and drop
 * the events that no step wants. An instance belongs to one thread.
 */
record Workload(List<Rule> rules, List<String> fields, Classifier classifier) {
    record Rule(String name, List<String> steps, Duration within) {}

    /** Sends the current line to a rule. Bit i of `steps` says that it meets step i's condition. */
    interface Emit { void to(int rule, String key, int steps, long amount); }

    interface Classifier { void classify(Row row, Emit emit); }

    static Workload of(String rulesFile) throws IOException {
        Path path = Path.of(rulesFile);
        return switch (path.getFileName().toString()) {
            case "sequence.cep" -> new Workload(one("sequence", "fail", "ok", 5), List.of("user", "outcome"),
                    either("failure", "success"));
            case "absence.cep" -> new Workload(one("absence", "placed", "paid", 15), List.of("order_id", "type"),
                    either("order", "payment"));
            case "payment.cep" -> new Workload(one("payment", "placed", "paid", 24 * 60), List.of("order_id", "type"),
                    either("order", "payment"));
            case "kleene.cep" -> new Workload(one("kleene", "rise", "drop", 10), List.of("account", "amount"),
                    (row, emit) -> emit.to(0, row.text[0], 0, row.number[1]));
            case "regex.cep" -> new Workload(one("regex", "probe", "download", 2), List.of("src_ip", "url"), urls());
            default -> generated(path);
        };
    }

    static List<Rule> one(String name, String first, String second, int minutes) {
        return List.of(new Rule(name, List.of(first, second), Duration.ofMinutes(minutes)));
    }

    /** For two steps that each compare one field with a constant. Field 0 is the key. */
    static Classifier either(String first, String second) {
        return (row, emit) -> {
            int steps = first.equals(row.text[1]) ? 1 : second.equals(row.text[1]) ? 2 : 0;
            if (steps != 0) emit.to(0, row.text[0], steps, 0);
        };
    }

    static Matcher matcher(String regex) { return Pattern.compile(regex).matcher(""); }

    static Classifier urls() {
        Matcher probe = matcher("(?i)(?:\\.\\./){2,}|union(?:\\+|%20)+select|/\\.(?:env|git)\\b");
        Matcher download = matcher("^/(?:admin|api/v\\d+)/(?:export|backup)/\\w+\\.(?:sql|zip|tar\\.gz)$");
        return (row, emit) -> {
            String url = row.text[1];
            int steps = (probe.reset(url).find() ? 1 : 0) | (download.reset(url).find() ? 2 : 0);
            if (steps != 0) emit.to(0, row.text[0], steps, 0);
        };
    }

    /** The rules that rules.py writes, with their steps indexed by `action`. */
    static Workload generated(Path path) throws IOException {
        record Step(int rule, int key, int bit, Predicate<Row> test) {}
        List<String> fields = List.of("action", "host", "user", "src_ip", "name", "path", "bytes");
        List<Rule> rules = new ArrayList<>();
        Map<String, List<Step>> byAction = new HashMap<>();
        List<Step> unindexed = new ArrayList<>();
        Matcher rule = matcher("(?s)rule (\\w+) \\{\\s+key (\\w+)(.*?)within (\\d+)s").reset(Files.readString(path));
        while (rule.find()) {
            List<String> names = new ArrayList<>();
            Matcher element = matcher("(\\w+) where (.*)").reset(rule.group(3));
            while (element.find()) {
                List<Step> index = unindexed;
                Predicate<Row> all = null;
                for (String test : element.group(2).replace("\"", "").split(" and ")) {
                    String[] word = test.replace("process.name", "name").split(" ");
                    if (word[0].equals("action")) {
                        index = byAction.computeIfAbsent(word[2], action -> new ArrayList<>());
                    } else {
                        Predicate<Row> one = comparison(fields.indexOf(word[0]), word[1], word[2]);
                        all = all == null ? one : all.and(one);
                    }
                }
                index.add(new Step(rules.size(), fields.indexOf(rule.group(2)), 1 << names.size(), all));
                names.add(element.group(1));
            }
            rules.add(new Rule(rule.group(1), names, Duration.ofSeconds(Long.parseLong(rule.group(4)))));
        }
        byAction.values().forEach(steps -> steps.addAll(unindexed));
        int[] met = new int[rules.size()];
        List<Step> hits = new ArrayList<>();
        return new Workload(rules, fields, (row, emit) -> {
            for (Step s : byAction.getOrDefault(row.text[0], unindexed)) {
                if (!s.test.test(row)) continue;
                if (met[s.rule] == 0) hits.add(s);
                met[s.rule] |= s.bit;
            }
            for (Step s : hits) {
                emit.to(s.rule, row.text[s.key], met[s.rule], 0);
                met[s.rule] = 0;
            }
            hits.clear();
        });
    }

    static Predicate<Row> comparison(int field, String operator, String constant) {
        if (operator.equals("==")) return row -> constant.equals(row.text[field]);
        if (operator.equals("contains")) return row -> row.text[field].contains(constant);
        long bound = Long.parseLong(constant);
        return switch (operator) {
            case ">=" -> row -> row.number[field] >= bound;
            case "<" -> row -> row.number[field] < bound;
            default -> throw new IllegalArgumentException(operator);
        };
    }
}
