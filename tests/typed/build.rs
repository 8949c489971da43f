fn main() {
    opsmith::build("op-defs");
    opsmith::build("names.yaml");
}
